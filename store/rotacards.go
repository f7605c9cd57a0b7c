package store

import (
	"iter"
	"slices"

	"dibs/internal/card"
	"dibs/internal/rota"
	"dibs/store/kv"
)

// addRota notes that the card has been sent to a rota.
func (c *loadedCard) addRota(name string) {
	if name != "" && !slices.Contains(c.Rotas, name) {
		c.Rotas = append(slices.Clip(c.Rotas), name)
	}
}

func (r *cardRecord) unfinished() bool { return r.Status.State != "" && !r.Status.State.Ended() }

// reindexRotas lists a card under its rotas for as long as it is unfinished.
func (c *loadedCard) reindexRotas() {
	if c.saved.unfinished() == c.unfinished() && len(c.saved.Rotas) == len(c.Rotas) {
		return
	}
	index := func(r *cardRecord, change func(kv.Bucket, kv.Key)) {
		if !r.unfinished() {
			return
		}
		for _, name := range r.Rotas {
			change(kv.Rotas, partOfRota(sentLetter, name).Bytes(c.id[:]))
		}
		for _, name := range c.spec.Rotas() {
			change(kv.Rotas, partOfRota(namedLetter, name).Bytes(c.id[:]))
		}
	}
	index(&c.saved, c.tx.kv.Delete)
	index(&c.cardRecord, c.tx.kv.Mark)
}

// Cards yields, oldest first, those in an unfinished state that were sent to a rota.
func (rs Rotas) Cards(name string, state card.State) iter.Seq[card.ID] {
	return func(yield func(card.ID) bool) {
		for k := range rs.tx.kv.Scan(kv.Rotas, partOfRota(sentLetter, name), nil) {
			if id := lastCard(k); rs.tx.kv.Has(kv.ByState, byValue(string(state), id)) && !yield(id) {
				return
			}
		}
	}
}

// UsedBy returns an unfinished card that names a rota, if there is one.
func (rs Rotas) UsedBy(name string) (card.ID, bool) {
	for _, letter := range []byte{sentLetter, namedLetter} {
		if k, ok := rs.tx.kv.First(kv.Rotas, partOfRota(letter, name)); ok {
			return lastCard(k), true
		}
	}
	return card.ID{}, false
}

// askedAlready returns an open card that asks for some of the same cover, which may be nil.
// With two, both winners would be told that the shift is theirs.
func (rs Rotas) askedAlready(cover *card.Cover) (card.ID, bool) {
	if cover == nil {
		return card.ID{}, false
	}
	rs.tx.flush()
	for _, c := range rs.Covers(cover.Rota, cover.User) {
		if c.Spec.Cover.Overlaps(cover.Start, cover.End) {
			return c.ID, true
		}
	}
	return card.ID{}, false
}

// cover gives the winner of a cover card their override. It may pass the limit on
// overrides, since they have been told that the shift is theirs.
func (c *loadedCard) cover() {
	asked := c.spec.Cover
	if r := c.tx.editRota(asked.Rota); r != nil {
		r.override(rota.Override{ID: c.id, User: c.Status.Winners[0], For: asked.User, Start: asked.Start, End: asked.End})
		r.save()
	}
}

// BeginShift tells people that their shift has begun, unless they have been told or
// it is no longer so.
type BeginShift struct {
	Rota string `cbor:"1,keyasint"`
	// Users is what Rotas.Untold gave.
	Users []string `cbor:"2,keyasint"`
	// Notice is nil if there is no app to tell them through.
	Notice *Create `cbor:"3,keyasint,omitempty"`
}

func (cmd BeginShift) apply(tx *Tx) Done {
	r := tx.editRota(cmd.Rota)
	if r == nil {
		return Done{}
	}
	if slices.Equal(tx.Rotas().Untold(r.Rota, tx.now), cmd.Users) {
		if r.Told = tx.Rotas().OnCall(r.Rota, tx.now); cmd.Notice != nil {
			cmd.Notice.apply(tx)
		}
	}
	r.save()
	return Done{}
}
