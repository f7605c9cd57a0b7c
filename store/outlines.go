package store

import (
	"bytes"
	"context"
	"fmt"

	"dibs/internal/card"
	"dibs/store/kv"
)

// outlinesPerView keeps each transaction of a report to a few milliseconds.
const outlinesPerView = 2048

// EachOutline visits the cards that were made from since up to until, if that is
// given, oldest first. visit must not keep what it gets.
//
// It reads the cards' own records, so reports need no index: they cost a press
// nothing, and the disk nothing, and count the cards of every format alike.
func (s *Store) EachOutline(ctx context.Context, since, until card.Time, visit func(*card.Outline)) error {
	room := make([]card.Outline, outlinesPerView)
	for from := card.FirstID(since); ctx.Err() == nil; {
		var found []card.Outline
		err := s.View(func(tx *Tx) error {
			found, from = tx.outlines(room, from, until)
			return nil
		})
		for i := range found {
			visit(&found[i])
		}
		if err != nil || from.IsZero() {
			return err
		}
	}
	return ctx.Err()
}

// outlines fills room with the cards from one id on. If next is not zero there are more.
func (tx *Tx) outlines(room []card.Outline, from card.ID, until card.Time) (found []card.Outline, next card.ID) {
	s := skimmer{texts: map[string]string{}}
	found = room[:0]
	for k, spec := range tx.kv.Scan(kv.Specs, nil, from[:]) {
		id := card.ID(k)
		if until != 0 && id.CreatedAt() >= until {
			break
		}
		if len(found) == len(room) {
			next = id
			break
		}
		found = found[:len(found)+1]
		o := &found[len(found)-1]
		*o = card.Outline{ID: id, Winners: o.Winners[:0]}
		s.spec(spec, o, &found[max(len(found)-2, 0)])
	}
	i := 0
	for k, record := range tx.kv.Scan(kv.Cards, nil, from[:]) {
		if i == len(found) {
			break
		}
		o := &found[i]
		if i++; !bytes.Equal(k, o.ID[:]) {
			kv.Check(fmt.Errorf("%w: card %s has no status", kv.ErrDamaged, o.ID))
		}
		s.status(record, o, &found[max(i-2, 0)])
		tx.identifyWinners(o)
	}
	return found, next
}

func (tx *Tx) identifyWinners(o *card.Outline) {
	if o.Channel.Kind() != card.Bot {
		return
	}
	for i, user := range o.Winners {
		if real := tx.kv.Raw(kv.Aliases, aliasKey(o.Channel, user)); real != nil {
			o.Winners[i] = string(real)
		}
	}
}

// spec goes by the keys of card.Spec, which no format changes.
func (s *skimmer) spec(record []byte, o, before *card.Outline) {
	s.record, s.at = record, 0
	for range s.number() {
		switch s.number() {
		case 1:
			o.Channel = card.Destination(s.text(string(before.Channel)))
		case 2:
			o.Rule = card.Rule(s.text(string(before.Rule)))
		case 3:
			o.Client = s.text(before.Client)
		case 26:
			o.Alert = true
			s.skip()
		case 34:
			o.Pool = s.text(before.Pool)
		default:
			s.skip()
		}
	}
}

// status goes by the keys of card.Status, which is the first field of a cardRecord.
func (s *skimmer) status(record []byte, o, before *card.Outline) {
	s.record, s.at = record, 0
	s.number() // how many fields the record has
	s.number() // the key of the first
	for range s.number() {
		switch s.number() {
		case 1:
			o.State = card.State(s.text(string(before.State)))
		case 4:
			o.Outcome = card.Outcome(s.text(string(before.Outcome)))
		case 5:
			for range s.number() {
				o.Winners = append(o.Winners, s.text(""))
			}
		case 12:
			o.DecidedAt = card.Time(s.number())
		case 13:
			o.ChangedAt = card.Time(s.number())
			return // Keys are sorted, and no later one is wanted.
		default:
			s.skip()
		}
	}
}
