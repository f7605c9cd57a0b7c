package main

import (
	"errors"
	"strings"
	"testing"
	"time"

	"dibs/internal/bench/fixture"
	"dibs/internal/face"
)

func TestCheckRaces(t *testing.T) {
	id := newCards(1)[0]
	told := func(user, text string) reply {
		return reply{press: press{card: id, user: user}, body: fixture.Cipher().Reply(user, face.Face{ReplaceText: text}, time.Now())}
	}
	won, lost := told("anna", saysWon), told("bo", saysTooLate+" anna")
	if winners, err := checkRaces([]reply{lost, won}); err != nil || winners[id] != "anna" {
		t.Fatalf("a fair race gave %v, %v", winners, err)
	}
	for _, c := range []struct {
		name, want string
		replies    []reply
	}{
		{"two winners", "and so did", []reply{won, told("bo", saysWon)}},
		{"no winner", "nobody won", []reply{lost}},
		{"the wrong winner named", "anna won, but", []reply{won, told("bo", saysTooLate+" chen")}},
		{"no verdict", "anna won, but", []reply{won, told("bo", "anna")}},
		{"another's answer", "somebody else", []reply{won, {press: lost.press, body: won.body}}},
		{"an empty answer", "not XML", []reply{won, {press: lost.press}}},
		{"no answer", "timed out", []reply{won, {press: lost.press, err: errors.New("timed out")}}},
	} {
		if _, err := checkRaces(c.replies); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v, want an error with %q", c.name, err, c.want)
		}
	}
}
