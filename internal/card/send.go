package card

import (
	"slices"
	"time"
)

const (
	// SettleTime is how long a reply to a press may take to reach the phone.
	// Until it has passed, that reply can still overwrite a redraw.
	SettleTime = 10 * time.Second
	// RedrawWindow collects changes in quick succession into one redraw.
	RedrawWindow = 500 * time.Millisecond
	// nameRedrawDelay outlasts a rush of presses, and the usual lag of their replies.
	nameRedrawDelay = 3 * time.Second
	// pressCodesKept bounds a send's record however many people press.
	pressCodesKept = 4
)

// Delivery is how far a send has got.
type Delivery string

// The states of a send.
const (
	Queued   Delivery = "queued"
	Accepted Delivery = "accepted"
	// Unconfirmed means that WeCom already knew the task id: an earlier attempt
	// most likely arrived, and its response was lost.
	Unconfirmed Delivery = "unconfirmed"
	NotSent     Delivery = "failed"
	Merged      Delivery = "merged" // a summary went in its place
)

// Code is a response code: the right to redraw a send once.
type Code struct {
	Value string `cbor:"1,keyasint"`
	// FromSend marks the code that came with the send. It is the only one that
	// a reply to a press cannot have used up, so it is kept for the final face.
	FromSend bool `cbor:"2,keyasint,omitempty"`
}

// Send is one WeCom message that carries a card, with the budget of codes that
// keeps its copies true. docs/architecture.md explains the rules.
type Send struct {
	Delivery Delivery `cbor:"1,keyasint"`
	// Note marks a short message about the card, which is never redrawn.
	Note  bool   `cbor:"2,keyasint,omitempty"`
	Chat  string `cbor:"3,keyasint,omitempty"`
	Error string `cbor:"4,keyasint,omitempty"`
	// UnknownAttempts counts attempts that may have arrived, though none is known to.
	UnknownAttempts int `cbor:"5,keyasint,omitempty"`
	MergedInto      ID  `cbor:"6,keyasint,omitzero"`

	// Codes are used from the front, and leave only once WeCom's verdict on
	// them is committed. So a deposed leader's call, which must carry the same
	// code as its successor's, lands first or not at all.
	Codes []Code `cbor:"7,keyasint,omitempty"`
	// Pinned is set once a redraw with the send's own code is queued. Nothing may be put
	// ahead of it from then on.
	Pinned bool `cbor:"8,keyasint,omitempty"`

	// Drawn is the version that every copy is known to show.
	Drawn uint32 `cbor:"9,keyasint"`
	// DrawnEarly is the last version drawn while an older reply could still land.
	DrawnEarly uint32 `cbor:"10,keyasint,omitempty"`
	// RepliedAt is when a press was last answered with a face that may change.
	RepliedAt Time `cbor:"11,keyasint,omitempty"`
	// SettlesAt is when every reply with an outdated face has landed.
	SettlesAt Time `cbor:"12,keyasint,omitempty"`
	// NameRedrawAt is when to redraw once more, if a code can be spared: see RedrawForName.
	NameRedrawAt Time `cbor:"13,keyasint,omitempty"`
	// Step is the step that the message asks about.
	Step int `cbor:"14,keyasint,omitempty" since:"2"`
}

// Shows returns the card as this send's copies should show it. The methods below
// that take a card want this one.
func (s Send) Shows(c Card) Card { return c.AsOfStep(s.Step) }

// MayShowNoClaim reports whether a claim that has opened again may have copies of
// this send on which nobody can take it.
func (s Send) MayShowNoClaim(c Card) bool {
	untouched := s.RepliedAt == 0 && s.DrawnEarly == 0 && s.Drawn == 1
	return c.Spec.Hold && c.State == Open && c.Round > 1 && s.Behind(c) && s.DrawnEarly != c.FaceVersion() && !untouched
}

// MayExist reports whether anybody may have a copy.
func (s Send) MayExist() bool {
	return s.Delivery == Accepted || s.Delivery == Unconfirmed || s.UnknownAttempts > 0
}

// Behind reports whether some copy may show an outdated face.
func (s Send) Behind(c Card) bool { return !s.Note && s.MayExist() && s.Drawn != c.FaceVersion() }

// Outdate records that the card's face has changed.
func (s *Send) Outdate() {
	if s.RepliedAt != 0 {
		s.SettlesAt = s.RepliedAt.Add(SettleTime)
	}
}

// RedrawForName asks for one more redraw, after a reply that may have shown a
// loser the winner's id: no reply waits for a name, and it may land after the redraw.
func (s *Send) RedrawForName(now Time) {
	if s.NameRedrawAt == 0 {
		s.NameRedrawAt = now.Add(nameRedrawDelay)
	}
}

// Pressed records a press, first or repeated, that is answered with c's face.
func (s *Send) Pressed(c Card, code string, now Time) {
	s.Delivery, s.Error = Accepted, "" // a press proves that the card arrived
	if c.faceMayChange() {
		s.RepliedAt = now
	}
	if code == "" || s.Note || !c.faceMayChange() && !s.Behind(c) && s.NameRedrawAt == 0 || s.holds(code) {
		return
	}
	// When full, the newest code gives way: the oldest may be in use, and a
	// fresh one outlives the others.
	at := len(s.Codes)
	if at > 0 && s.Codes[at-1].FromSend && !s.Pinned {
		at--
	}
	if at >= pressCodesKept {
		s.Codes[at-1] = Code{Value: code}
		return
	}
	s.Codes = slices.Insert(s.Codes, at, Code{Value: code})
}

// Arrived records WeCom's acceptance of the send, drawn at the given version.
func (s *Send) Arrived(code string, version uint32) {
	s.Delivery, s.Error = Accepted, ""
	s.Drawn = max(s.Drawn, version)
	if code != "" && !s.Note && !s.holds(code) {
		s.Codes = append(s.Codes, Code{Value: code, FromSend: true})
	}
}

func (s Send) holds(code string) bool {
	return slices.ContainsFunc(s.Codes, func(c Code) bool { return c.Value == code })
}

// Spend removes a code that WeCom has accepted, or refused as used or expired.
func (s *Send) Spend(code string) {
	s.Codes = slices.DeleteFunc(s.Codes, func(c Code) bool { return c.Value == code })
}

// Redrawn records an accepted redraw of the given version.
func (s *Send) Redrawn(version uint32, settled bool) {
	if settled {
		s.Drawn = max(s.Drawn, version)
	} else {
		s.DrawnEarly = max(s.DrawnEarly, version)
	}
}

// Redraw says whether a redraw is wanted and possible, and whether it must wait
// for the send to settle. The code to use is Codes[0].
func (s Send) Redraw(c Card) (possible, onceSettled bool) {
	switch {
	case len(s.Codes) == 0:
		return false, false
	case !s.Behind(c):
		return s.NameRedrawAt != 0 && (len(s.Codes) > 1 || !c.faceMayChange()), false
	case len(s.Codes) == 1:
		return c.FinalFace(), true // the last code is kept for the final face
	}
	return true, s.Codes[0].FromSend || s.DrawnEarly == c.FaceVersion()
}

// Settled reports whether no outdated reply can land after now. Replies are
// timed by the clock of the leader that gave them, so a leader that took over
// at leaderSince waits afresh.
func (s Send) Settled(now, leaderSince Time) bool { return now >= s.SettledAt(leaderSince) }

// SettledAt is the first time at which Settled holds.
func (s Send) SettledAt(leaderSince Time) Time {
	if s.SettlesAt == 0 {
		return 0
	}
	return max(s.SettlesAt, leaderSince.Add(SettleTime))
}

// EndedUnsent is the Error of a send that was Pointless.
const EndedUnsent = "the card ended before it was sent"

// Pointless reports whether a send that still waits would ask a question that is
// over. A notice is news even so, and so is an alert that has resolved by itself.
func (s Send) Pointless(c Card, format int) bool {
	news := c.Spec.Rule == RuleNotice || c.Spec.Alert != nil && (c.Resolution == Resolved || format < 2)
	return c.State.Ended() && !news && !s.Note && !s.MayExist()
}
