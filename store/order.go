package store

import "dibs/internal/card"

// GiveOrder gives a card an order. It needs a Once to be safe to repeat.
type GiveOrder struct {
	Once  Once       `cbor:"1,keyasint"`
	Card  card.ID    `cbor:"2,keyasint"`
	Order card.Order `cbor:"3,keyasint"`
}

func (cmd GiveOrder) apply(tx *Tx) Reply {
	return tx.receipts.once(cmd.Once, func() Reply {
		c := tx.edit(cmd.Card)
		if c == nil {
			return tx.refuse(NotFound, card.Refusal{Code: card.NoSuchCard, Subject: cmd.Card.String()})
		}
		switch refusal := c.decide(cmd.Order).Refusal; {
		case refusal == nil:
			return Reply{Card: c.detail()}
		case refusal.Unfit():
			return tx.refuse(Unfit, *refusal)
		default:
			return tx.refuse(Conflict, *refusal)
		}
	})
}
