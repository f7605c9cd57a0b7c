package card_test

import (
	"fmt"
	"strings"
	"testing"

	"dibs/internal/card"
)

func codes(s card.Send) string {
	var values []string
	for _, code := range s.Codes {
		values = append(values, code.Value)
	}
	return strings.Join(values, " ")
}

func TestSend_KeepsFewCodesWithItsOwnLast(t *testing.T) {
	c := deal(card.Spec{Rule: card.RuleClaim})
	var s card.Send
	s.Arrived("own", 1)
	for i := range 500 {
		s.Pressed(c.Card, fmt.Sprint("p", i), opened)
	}
	if want := "p0 p1 p2 p499 own"; codes(s) != want {
		t.Errorf("codes %s, want %s", codes(s), want)
	}
}

func TestSend_PutsNothingAheadOfACodeInUse(t *testing.T) {
	s := card.Send{Pinned: true}
	s.Arrived("own", 1)
	s.Pressed(deal(card.Spec{Rule: card.RuleClaim}).Card, "p", opened)
	if want := "own p"; codes(s) != want {
		t.Errorf("codes %s, want %s", codes(s), want)
	}
}

func TestSend_SavesItsLastCodeForASettledFinalFace(t *testing.T) {
	c := deal(card.Spec{Rule: card.RuleClaim, Hold: true})
	var s card.Send
	s.Arrived("own", 1)
	c.Press("a", "claim")
	s.Pressed(c.Card, "", opened)
	if possible, _ := s.Redraw(c.Card); possible || !s.Behind(c.Card) {
		t.Fatal("the last code would go on a held face")
	}

	c.Press("a", "done")
	s.Outdate()
	if possible, onceSettled := s.Redraw(c.Card); !possible || !onceSettled {
		t.Errorf("possible %v, once settled %v; want both", possible, onceSettled)
	}
	if got := s.SettledAt(0); got != opened.Add(card.SettleTime) {
		t.Errorf("settles %d ms after the last reply", got-opened)
	}
	if took := opened + 3000; s.SettledAt(took) != took.Add(card.SettleTime) {
		t.Error("a new leader does not wait afresh")
	}
}
