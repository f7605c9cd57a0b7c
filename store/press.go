package store

import (
	"crypto/sha256"
	"slices"
	"strings"

	"dibs/internal/card"
)

// Press is one callback or click. Deliveries that agree in all but Code are one
// press: the first counts, and the others get its verdict.
type Press struct {
	Channel card.Destination `cbor:"1,keyasint"`
	Task    string           `cbor:"2,keyasint"`
	User    string           `cbor:"3,keyasint"`
	// CreateTime is WeCom's own stamp, in seconds.
	CreateTime int64            `cbor:"4,keyasint"`
	Key        string           `cbor:"5,keyasint"`
	Menu       bool             `cbor:"6,keyasint,omitempty"`
	Selections []card.Selection `cbor:"7,keyasint,omitempty"`
	// Code is the response code that came with this delivery.
	Code string `cbor:"8,keyasint,omitempty"`
	// Directory is the app that can decrypt User, if that is encrypted.
	Directory card.Destination `cbor:"9,keyasint,omitempty"`
	// Adopt is set if Task is another system's, and is ours to arbitrate.
	Adopt *Adopt `cbor:"10,keyasint,omitempty"`
}

// Adopt describes the card to make at the first press of another system's task.
type Adopt struct {
	ID      card.ID          `cbor:"1,keyasint"`
	Backend string           `cbor:"2,keyasint,omitempty"`
	Hears   []card.EventType `cbor:"3,keyasint,omitempty"`
}

// Pressed is the result of a Press.
type Pressed struct {
	Verdict card.Verdict `cbor:"1,keyasint"`
	// Card is the card as the press left it. It is nil if the verdict is
	// VerdictGone or VerdictPaused.
	Card   *card.Card `cbor:"2,keyasint,omitempty"`
	Repeat bool       `cbor:"3,keyasint,omitempty"`
	// Note is set if the press was on a note about the card.
	Note bool `cbor:"4,keyasint,omitempty"`
	// Behind is set if other copies of the pressed message may be outdated.
	Behind bool `cbor:"5,keyasint,omitempty"`
}

type pressReceipt struct {
	_       struct{} `cbor:",toarray"`
	Verdict card.Verdict
	Round   uint32
}

func (c Press) apply(tx *Tx) Pressed {
	e, n, verdict := c.find(tx)
	if e == nil {
		return Pressed{Verdict: verdict}
	}
	s := tx.send(e, n)
	result := Pressed{Verdict: card.VerdictRefreshed, Note: s.Send.Note}
	version, codes := e.Status.Version, len(s.Send.Codes)
	if !s.Send.Note {
		result.Verdict, result.Repeat = c.judge(tx, e)
	}

	if result.Verdict == card.VerdictTooLate && len(e.Status.Winners) > 0 {
		s.Send.Lost(tx.now)
	}
	s.Send.Pressed(e.card(), c.Code, tx.now)
	if e.Status.Version != version {
		tx.planRedraws(e)
	} else if s.Redraw == 0 || len(s.Send.Codes) != codes {
		tx.planRedraw(e, n, card.RedrawWindow)
	}
	presented := tx.present(e)
	result.Card, result.Behind = &presented, s.Send.Behind(presented)
	return result
}

// find returns the pressed card and send, or the verdict if there is none.
func (c Press) find(tx *Tx) (e *entry, send int, verdict card.Verdict) {
	if c.Adopt != nil {
		return c.adopt(tx)
	}
	id, send, ok := card.ParseTaskID(c.Task)
	if ok {
		e = tx.load(id)
	}
	if e == nil || e.spec.Channel != c.Channel || send >= e.Sends {
		return nil, 0, card.VerdictGone
	}
	return tx.edit(id), send, ""
}

func (c Press) adopt(tx *Tx) (e *entry, send int, verdict card.Verdict) {
	k := append(newKey().text(string(c.Channel)), c.Task...)
	if id := tx.raw(foreignBucket, k); id != nil {
		return tx.edit(card.ID(id)), 0, card.VerdictGone // the verdict counts if the card was purged
	}
	if tx.Queue(card.Adoption).Paused {
		return nil, 0, card.VerdictPaused
	}
	id := c.Adopt.ID
	tx.putRaw(foreignBucket, k, id[:])
	e = tx.insert(id, &card.Spec{
		Channel: c.Channel, Rule: card.RuleClaim, ForeignTask: c.Task, Ref: c.Task,
		Backend: c.Adopt.Backend, Hears: c.Adopt.Hears,
	})
	e.Status.Public, e.Sends = true, 1
	tx.send(e, 0).Send = card.Send{Delivery: card.Accepted, Drawn: e.Status.Version}
	return e, 0, ""
}

func (c Press) judge(tx *Tx, e *entry) (verdict card.Verdict, repeat bool) {
	k := c.receiptKey(e.id)
	var receipt pressReceipt
	if tx.get(pressesBucket, k, &receipt) {
		if receipt.Round != e.Status.Round {
			return card.VerdictRefreshed, true
		}
		return receipt.Verdict, true
	}

	person, known := tx.person(e, c.User)
	real, identified := tx.alias(e.spec, c.User)
	if !identified && c.Directory != "" {
		real, e.Directory = "", c.Directory
		tx.enqueue(e, Job{Kind: IdentifyJob, Destination: c.Directory, Directory: c.Directory, Unidentified: []string{c.User}})
	}
	effects := tx.advance(e, card.Press{Person: person, RealUser: real, Key: c.Key, Menu: c.Menu, Selections: c.Selections})
	if effects.Answer != nil {
		person.Answer = effects.Answer
		tx.savePerson(e, person, known)
	}
	tx.put(pressesBucket, k, pressReceipt{Verdict: effects.Verdict, Round: e.Status.Round})
	return effects.Verdict, false
}

// receiptKey lies under the card, so that a press is remembered for as long as
// its card, and a burst writes to neighbouring pages.
func (c Press) receiptKey(id card.ID) key {
	identity := make(key, 0, 128).text(card.UserKey(c.Task)).text(card.UserKey(c.User)).number(uint64(c.CreateTime)).text(c.Key)
	if c.Menu {
		identity = identity.text("menu")
	}
	byQuestion := func(a, b card.Selection) int { return strings.Compare(a.Question, b.Question) }
	for _, s := range slices.SortedFunc(slices.Values(c.Selections), byQuestion) {
		identity = identity.text(s.Question).number(uint64(len(s.Options)))
		for _, option := range slices.Sorted(slices.Values(s.Options)) {
			identity = identity.text(option)
		}
	}
	digest := sha256.Sum256(identity)
	return newKey().card(id).bytes(digest[:12])
}
