package card

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Move is what a button means.
type Move string

// The moves. Each is also the stem of its button's key.
const (
	MoveClaim   Move = "claim"
	MoveDone    Move = "done"
	MoveRelease Move = "release"
	MoveApprove Move = "approve"
	MoveReject  Move = "reject"
	MoveAnswer  Move = "answer"  // a poll's submit or "received" button
	MoveAct     Move = "act"     // the side button, Spec.Action
	MoveRefresh Move = "refresh" // changes nothing, but earns a response code
	MoveRenew   Move = "renew"
	// These two are the requester's.
	MoveNudge    Move = "nudge"
	MoveWithdraw Move = "withdraw"
	moveMenu     Move = "menu"
)

// Button is one of a template's own callback buttons.
type Button struct {
	Key   string `cbor:"1,keyasint"`
	Means Move   `cbor:"2,keyasint"`
}

// Key is the key of the button that makes move m on the card as it is now. From
// the second round on it carries the round, so that Done or Release on an old copy
// cannot end a later hold. Once an alert's card has been edited, Done and the side
// button carry the revision too, so that they cover only the alerts that were shown.
func (c Card) Key(m Move) string {
	switch {
	case c.Spec.Alert != nil && c.Revision > 0 && (m == MoveDone || m == MoveAct):
		return fmt.Sprintf("%s_%d%s%d", m, c.Round, revisionMark, c.Revision)
	case c.Round <= 1, m == MoveRefresh, m == MoveAct, m == MoveNudge, m == MoveWithdraw:
		return string(m)
	}
	return string(m) + "_" + strconv.FormatUint(uint64(c.Round), 10)
}

const revisionMark = "_r"

// revisionOf parts a pressed key from the revision that it carries, if any.
func (c Card) revisionOf(key string) (_ string, revision uint32) {
	if c.Spec.Alert == nil || c.Revision == 0 {
		return key, 0
	}
	key, digits, _ := strings.Cut(key, revisionMark)
	n, _ := strconv.ParseUint(digits, 10, 32)
	return key, uint32(n)
}

// ReservedKey reports whether a template may not give key the meaning m,
// because a later face of the card uses that key for something else.
func ReservedKey(key string, m Move) bool {
	stem, _ := parseKey(key)
	return stem != m && slices.Contains([]Move{MoveDone, MoveRelease, MoveRefresh}, stem)
}

func parseKey(key string) (m Move, round uint32) {
	stem, suffix, _ := strings.Cut(key, "_")
	n, err := strconv.ParseUint(suffix, 10, 32)
	if err != nil {
		return Move(key), 1
	}
	return Move(stem), uint32(n)
}

// move reads a press's key.
func (c Card) move(p Press) (m Move, round uint32) {
	if p.Menu || slices.Contains(c.Spec.MenuKeys, p.Key) {
		return moveMenu, c.Round
	}
	for _, b := range c.Spec.Buttons {
		if b.Key == p.Key {
			return b.Means, c.Round
		}
	}
	if c.Spec.Adopted() {
		return MoveClaim, c.Round // the edge hands over only the keys it was told to adopt
	}
	key, _ := c.revisionOf(p.Key)
	return parseKey(key)
}

// OnNote reports whether a key means something on a note, where most do not.
func (c Card) OnNote(key string) bool {
	return c.Step() > 0 && (Move(key) == MoveNudge || Move(key) == MoveWithdraw)
}
