package card

import (
	"bytes"
	"cmp"
	"slices"
	"time"
)

// Changes is what an edit sets. Whatever is nil or zero stays as it is.
type Changes struct {
	Title    *string  `cbor:"1,keyasint,omitempty"`
	Text     *string  `cbor:"2,keyasint,omitempty"`
	Fields   *[]Field `cbor:"3,keyasint,omitempty"`
	Link     *string  `cbor:"4,keyasint,omitempty"`
	Metadata []byte   `cbor:"5,keyasint,omitempty"`
	Priority Priority `cbor:"6,keyasint,omitempty"`
	// ExpiresIn is counted from the edit.
	ExpiresIn time.Duration `cbor:"7,keyasint,omitempty"`
}

// contentField names one of the fields that it sets besides priority and expiry, if any.
func (c Changes) contentField() string {
	switch {
	case c.Title != nil:
		return "title"
	case c.Text != nil:
		return "text"
	case c.Fields != nil:
		return "fields"
	case c.Link != nil:
		return "link"
	case c.Metadata != nil:
		return "metadata"
	}
	return ""
}

// applyTo returns the changed spec, and leaves the given one alone.
func (c Changes) applyTo(s Spec) *Spec {
	set(&s.Title, c.Title)
	set(&s.Text, c.Text)
	set(&s.Fields, c.Fields)
	set(&s.Link, c.Link)
	if c.Metadata != nil {
		s.Metadata = c.Metadata
	}
	s.Priority, s.ExpiresIn = cmp.Or(c.Priority, s.Priority), cmp.Or(c.ExpiresIn, s.ExpiresIn)
	return &s
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func (s *Spec) looksLike(other *Spec) bool {
	return s.Title == other.Title && s.Text == other.Text && s.Link == other.Link && slices.Equal(s.Fields, other.Fields)
}

func (c Changes) edit(ch *change, by By) {
	next := c.applyTo(*ch.Spec)
	redrawn := !next.looksLike(ch.Spec) || c.ExpiresIn != 0 && ch.State == Open
	switch {
	case ch.State.Ended():
		ch.refuseInState(Edit)
	case ch.Spec.Adopted():
		ch.refuse(ContentUnknown, "")
	case ch.Spec.Rule == RulePoll && ch.Answers > 0 && c.contentField() != "":
		ch.refuse(AlreadySeen, c.contentField())
	case c.ExpiresIn != 0 && ch.State != Open && !ch.Spec.Hold:
		ch.Refusal = &Refusal{Code: CannotExpire, State: ch.State}
	case redrawn || c.ExpiresIn != 0 || next.Priority != ch.Spec.Priority || !bytes.Equal(next.Metadata, ch.Spec.Metadata):
		if ch.revise(next, redrawn); c.ExpiresIn != 0 {
			ch.ExpiresFrom = ch.now
		}
		ch.emit(EventEdited, by)
	}
}

// revise gives the card another spec.
func (ch *change) revise(next *Spec, redrawn bool) {
	ch.Spec = next
	ch.Revision++
	if redrawn {
		ch.redraw()
	}
}
