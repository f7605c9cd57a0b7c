package store

import (
	"slices"

	"dibs/internal/card"
	"dibs/store/queue"
)

// maxParts bounds a card's Parts. It allows 80 reminders to 50,000 people.
const maxParts = 4000

// DivideSend parts a waiting send whose people do not all have room, so that
// some need not wait for the others. Every part goes by user id. Its result is
// false if the send must go whole.
type DivideSend struct {
	Job queue.Ref `cbor:"1,keyasint"`
	// Users holds, in order, the card.UserKey of those who have room or else,
	// whichever are fewer, of those who have none.
	Users    []string `cbor:"2,keyasint"`
	HaveRoom bool     `cbor:"3,keyasint,omitempty"`
}

func (cmd DivideSend) apply(tx *Tx) bool {
	j, ok := tx.Queue.Job(cmd.Job).(*SendJob)
	if !ok {
		return true
	}
	c := tx.edit(j.Card)
	users, known := tx.Recipients(j.To, j.Roster)
	// An attempt that may have arrived can only be repeated as it was.
	if !known || c.send(j.Send).Send.MayExist() || c.Parts >= maxParts {
		return false
	}
	var now, later []string
	for _, user := range users {
		if _, listed := slices.BinarySearch(cmd.Users, user); listed == cmd.HaveRoom {
			now = append(now, user)
		} else {
			later = append(later, user)
		}
	}
	if len(now) == 0 || len(later) == 0 {
		return true // The command is a repeat.
	}
	parts := slices.Concat(card.Audience{Users: now}.Split(), card.Audience{Users: later}.Split())
	j.To, j.Roster = parts[0], 0
	tx.Queue.Save(j)
	for _, part := range parts[1:] {
		c.messages().queueSend(&SendJob{Header: queue.Header{Lane: j.Lane, Place: j.Age()}, To: part, Note: j.Note})
		c.Parts++
	}
	return true
}
