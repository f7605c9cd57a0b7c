package store

import (
	"slices"

	"dibs/internal/card"
	"dibs/internal/rota"
	"dibs/store/kv"
)

// A command's Basis is the RotaRevisions.Latest at which it was worked out. If
// what it rests on has changed since, it does nothing, and must be worked out again.

func (rs Rotas) changedSince(name string, basis uint64) bool {
	r, _ := rs.Get(name)
	return max(r.Revision, rs.Revisions().Calendar) > basis
}

func (tx *Tx) refuseOutdated() Reply { return tx.refuse(Busy, card.Refusal{Code: card.Outdated}) }

// changeRota runs change on a rota that is settled, and saves it.
func (tx *Tx) changeRota(o Once, name string, change func(*editedRota) Reply) Reply {
	return tx.receipts.once(o, func() Reply {
		r := tx.editRota(name)
		if r == nil {
			return tx.refuse(NotFound, card.Refusal{Code: card.NoSuchRota, Subject: name})
		}
		defer r.save()
		return change(r)
	})
}

// SetRota makes or changes the rota that its plan names.
type SetRota struct {
	Once  Once   `cbor:"1,keyasint"`
	Basis uint64 `cbor:"2,keyasint,omitempty"`
	// Definition has been through Clean.
	Definition rota.Definition `cbor:"3,keyasint"`
	Plan       Plan            `cbor:"4,keyasint"`
}

func (cmd SetRota) apply(tx *Tx) Reply {
	return tx.receipts.once(cmd.Once, func() Reply {
		rs, name := tx.Rotas(), cmd.Plan.Rota
		if rs.changedSince(name, cmd.Basis) {
			return tx.refuseOutdated()
		}
		r := tx.editRota(name)
		if r == nil {
			if len(tx.kv.Keys(kv.Rotas, kv.Key{rotaLetter}, rota.MaxRotas, nil)) == rota.MaxRotas {
				return tx.refuse(Conflict, card.Refusal{Code: card.TooManyRotas})
			}
			r = &editedRota{tx, Rota{Name: name, KeptFrom: tx.now, Settled: tx.now}}
			tx.kv.Put(kv.Rotas, partOfRota(originLetter, name), Origin{cmd.Definition, rs.Calendar()})
		}
		r.Definition, r.Revision = cmd.Definition, rs.revise(false)
		r.plan(cmd.Plan)
		r.save()
		return Reply{}
	})
}

// DeleteRota removes a rota with its past, unless an unfinished card names it.
type DeleteRota struct {
	Once Once   `cbor:"1,keyasint"`
	Rota string `cbor:"2,keyasint"`
}

func (cmd DeleteRota) apply(tx *Tx) Reply {
	return tx.receipts.once(cmd.Once, func() Reply {
		tx.flush()
		if !tx.kv.Has(kv.Rotas, rotaKey(cmd.Rota)) {
			return tx.refuse(NotFound, card.Refusal{Code: card.NoSuchRota, Subject: cmd.Rota})
		}
		if id, used := tx.Rotas().UsedBy(cmd.Rota); used {
			return tx.refuse(Conflict, card.Refusal{Code: card.RotaInUse, Subject: id.String()})
		}
		tx.kv.Delete(kv.Rotas, rotaKey(cmd.Rota))
		for _, letter := range []byte{originLetter, pastLetter, aheadLetter} {
			tx.kv.DeleteAll(kv.Rotas, partOfRota(letter, cmd.Rota))
		}
		tx.Rotas().revise(false)
		return Reply{}
	})
}

// SetCalendar replaces one year, and with it the turns of every rota that uses the calendar.
type SetCalendar struct {
	Once  Once   `cbor:"1,keyasint"`
	Basis uint64 `cbor:"2,keyasint,omitempty"`
	// Year has been through Clean.
	Year  rota.Year `cbor:"3,keyasint"`
	Plans []Plan    `cbor:"4,keyasint,omitempty"`
}

func (cmd SetCalendar) apply(tx *Tx) Reply {
	return tx.receipts.once(cmd.Once, func() Reply {
		if tx.Rotas().Revisions().Latest != cmd.Basis {
			return tx.refuseOutdated()
		}
		if k := (kv.Key{yearLetter}).Short(cmd.Year.Year); len(cmd.Year.Days) == 0 {
			tx.kv.Delete(kv.Rotas, k)
		} else {
			tx.kv.Put(kv.Rotas, k, cmd.Year)
		}
		for _, p := range cmd.Plans {
			tx.planRota(p)
		}
		tx.Rotas().revise(true)
		return Reply{}
	})
}

// PlanRota writes a rota's turns further ahead.
type PlanRota struct {
	Basis uint64 `cbor:"1,keyasint,omitempty"`
	Plan  Plan   `cbor:"2,keyasint"`
}

func (cmd PlanRota) apply(tx *Tx) Done {
	if !tx.Rotas().changedSince(cmd.Plan.Rota, cmd.Basis) {
		tx.planRota(cmd.Plan)
	}
	return Done{}
}

func (tx *Tx) planRota(p Plan) {
	if r := tx.editRota(p.Rota); r != nil {
		r.plan(p)
		r.save()
	}
}

// AddOverride adds an override, which outranks all before it. It needs a Once to be safe to repeat.
type AddOverride struct {
	Once     Once          `cbor:"1,keyasint"`
	Rota     string        `cbor:"2,keyasint"`
	Override rota.Override `cbor:"3,keyasint"`
}

func (cmd AddOverride) apply(tx *Tx) Reply {
	return tx.changeRota(cmd.Once, cmd.Rota, func(r *editedRota) Reply {
		if len(r.Overrides) >= rota.MaxOverrides {
			return tx.refuse(Conflict, card.Refusal{Code: card.TooManyOverrides})
		}
		if added := r.override(cmd.Override); added != nil {
			return Reply{Override: added}
		}
		return tx.refuse(Unfit, card.Refusal{Code: card.AlreadyOver})
	})
}

// DeleteOverride takes back what is left of an override.
type DeleteOverride struct {
	Once Once    `cbor:"1,keyasint"`
	Rota string  `cbor:"2,keyasint"`
	ID   card.ID `cbor:"3,keyasint"`
}

func (cmd DeleteOverride) apply(tx *Tx) Reply {
	return tx.changeRota(cmd.Once, cmd.Rota, func(r *editedRota) Reply {
		i := slices.IndexFunc(r.Overrides, func(o rota.Override) bool { return o.ID == cmd.ID })
		if i < 0 {
			return tx.refuse(NotFound, card.Refusal{Code: card.NoSuchOverride, Subject: cmd.Rota})
		}
		r.Overrides = slices.Delete(r.Overrides, i, i+1)
		tx.Rotas().revise(false)
		return Reply{}
	})
}
