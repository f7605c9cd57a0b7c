package store

import (
	"dibs/internal/card"
	"dibs/store/kv"
)

// Create makes a card and queues its sends. The ID alone makes it safe to
// repeat, so Once is needed only for a client's own key.
type Create struct {
	Once Once    `cbor:"1,keyasint"`
	ID   card.ID `cbor:"2,keyasint"`
	// Spec has been through Prepare.
	Spec card.Spec     `cbor:"3,keyasint"`
	To   card.Audience `cbor:"4,keyasint"`
	// MaxBacklog refuses the card if its channel or its backend has this many
	// jobs waiting. Zero means no limit.
	MaxBacklog int `cbor:"5,keyasint,omitempty"`
}

func (cmd Create) apply(tx *Tx) Reply {
	return tx.receipts.once(cmd.Once, func() Reply {
		if c := tx.load(cmd.ID); c != nil {
			return Reply{Card: c.detail(), Created: true}
		}
		if full := cmd.backlog(tx); full != nil {
			return tx.refuse(Busy, *full)
		}
		if open, asked := tx.Rotas().askedAlready(cmd.Spec.Cover); asked {
			return tx.refuse(Conflict, card.Refusal{Code: card.CoverAsked, Subject: open.String()})
		}
		c := tx.draft(cmd.ID, &cmd.Spec)
		next, effects := card.Decide(c.card(), card.Created{To: cmd.To}, world{c})
		if effects.Refusal != nil {
			return tx.refuse(Unfit, *effects.Refusal)
		}
		c.insert()
		if tx.Format() >= 2 && !cmd.To.Empty() {
			tx.kv.Put(kv.Audiences, c.id[:], cmd.To)
		}
		c.store(next, effects)
		return Reply{Card: c.detail(), Created: true}
	})
}

// format covers what an earlier release would read well, and apply otherwise.
func (cmd Create) format() int {
	if cmd.Spec.NeedsMembers(cmd.To) {
		return 2
	}
	return 1
}

func (cmd Create) backlog(tx *Tx) *card.Refusal {
	for _, destination := range []card.Destination{cmd.Spec.Channel, card.Backend.Named(cmd.Spec.Backend)} {
		if waiting := tx.Queue.State(destination).Waiting; cmd.MaxBacklog > 0 && waiting >= cmd.MaxBacklog {
			return &card.Refusal{Code: card.BacklogFull, Subject: string(destination), Count: waiting}
		}
	}
	return nil
}
