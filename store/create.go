package store

import "dibs/internal/card"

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
	return tx.once(cmd.Once, func() Reply {
		c := tx.load(cmd.ID)
		if c == nil {
			if full := cmd.backlog(tx); full != nil {
				return tx.refuse(Busy, *full)
			}
			c = tx.insert(cmd.ID, &cmd.Spec)
			c.decide(card.Created{To: cmd.To})
		}
		return Reply{Card: c.detail(), Created: true}
	})
}

func (cmd Create) backlog(tx *Tx) *card.Refusal {
	for _, destination := range []card.Destination{cmd.Spec.Channel, card.Backend.Named(cmd.Spec.Backend)} {
		if waiting := tx.Queue.State(destination).Waiting; cmd.MaxBacklog > 0 && waiting >= cmd.MaxBacklog {
			return &card.Refusal{Code: card.BacklogFull, Subject: string(destination), Count: waiting}
		}
	}
	return nil
}
