package card_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
)

func users(ids ...string) card.Audience { return card.Audience{Users: ids} }

func crowd(n int) (to card.Audience) {
	for i := range n {
		to.Users = append(to.Users, fmt.Sprint("u", i))
	}
	return to
}

func TestSpec_PrepareNamesTheField(t *testing.T) {
	approve := func(s *card.Spec) { s.Rule = card.RuleApprove }
	for _, tc := range []struct {
		field  string // empty if the card is good
		to     card.Audience
		change func(*card.Spec)
	}{
		{"", crowd(card.MaxUsers), nil},
		{"to.users", crowd(card.MaxUsers + 1), nil},
		{"to", card.Audience{}, nil},
		{"to.users[1]", users("a", "a|b"), nil},
		{"to.users[0]", users("a,b"), nil},
		{"to.users[0]", users("a，b"), nil},
		{"to.users[0]", users("\ufeffa"), nil},
		{"to.users[0]", users("@ALL"), nil},
		{"to.users[0]", users("a\u3000b"), nil},
		{"to.everyone", card.Audience{Everyone: true, Tags: []int64{1}}, nil},
		{"to.departments", card.Audience{Departments: []int64{0}}, nil},
		{"to.chat", card.Audience{Chat: "wr1"}, nil},
		{"to", users("a"), func(s *card.Spec) { s.Channel = card.Bot.Named("oncall") }},
		{"title", users("a"), func(s *card.Spec) { s.Title = " " }},
		{"text", users("a"), func(s *card.Spec) { s.Text = strings.Repeat("长", card.MaxText) }},
		{"link", users("a"), func(s *card.Spec) { s.Link = "javascript:alert(1)" }},
		{"link", users("a"), func(s *card.Spec) { s.Link = "https://x.example/a\u2028b" }},
		{"", card.Audience{Departments: []int64{2}}, func(s *card.Spec) { s.Escalate = []card.Escalation{{After: time.Minute}} }},
		{"order_key", users("a"), func(s *card.Spec) { s.OrderKey = "a\nb" }},
		{"seats", users("a", "A"), func(s *card.Spec) { s.Seats = 2 }},
		{"", users("a"), func(s *card.Spec) { s.Seats, s.Escalate = 2, []card.Escalation{{After: time.Minute, To: users("b")}} }},
		{"hold", users("a", "b"), func(s *card.Spec) { s.Seats, s.Hold = 2, true }},
		{"need", users("a", "b"), func(s *card.Spec) { s.Need = 2 }},
		{"need", users("a", "b"), func(s *card.Spec) { approve(s); s.Need, s.Requester = 2, "B" }},
		{"", card.Audience{Departments: []int64{2}}, func(s *card.Spec) { approve(s); s.NeedAll = true }},
		{"need", card.Audience{Chat: "wr"}, func(s *card.Spec) { approve(s); s.NeedAll, s.Channel = true, "bot:oncall" }},
		{"", card.Audience{Departments: []int64{2}}, func(s *card.Spec) { approve(s); s.Need = 9 }},
		{"backend", users("a"), func(s *card.Spec) { s.Rule, s.Backend = card.RuleNotice, "erp" }},
		{"escalate[0].after", users("a"), func(s *card.Spec) { s.ExpiresIn, s.Escalate = time.Minute, []card.Escalation{{After: time.Minute}} }},
		{"options[1].id", users("a"), func(s *card.Spec) {
			s.Rule, s.Questions = card.RulePoll, []card.Question{{Key: "q", Widget: card.Radio, Options: []card.Option{{ID: "x", Text: "X"}, {ID: "x", Text: "Y"}}}}
		}},
	} {
		spec := card.Spec{Channel: card.App.Named("ops"), Rule: card.RuleClaim, Title: "T"}
		if tc.change != nil {
			tc.change(&spec)
		}
		err, field := spec.Prepare(tc.to), ""
		if wrong, ok := errors.AsType[*card.FieldError](err); ok {
			field = wrong.Field
		}
		if field != tc.field {
			t.Errorf("%.200v: got %v, want a fault in %q", spec, err, tc.field)
		}
	}
}

func TestSpec_NeedAllLeavesOutTheRequester(t *testing.T) {
	spec := card.Spec{Channel: card.App.Named("ops"), Rule: card.RuleApprove, Title: "T", NeedAll: true, Requester: "a"}
	if err := spec.Prepare(users("A", "b", "B", "c")); err != nil || spec.Need != 2 {
		t.Errorf("need %d, %v; want 2", spec.Need, err)
	}
}

func TestAudience_SplitNamesEachPersonOnce(t *testing.T) {
	to := crowd(2001)
	to.Users, to.Tags = append(to.Users, "U7"), []int64{3}
	var got []string
	for _, part := range to.Split() {
		got = append(got, fmt.Sprint(len(part.Users), part.Tags))
	}
	if want := "1000 [3], 1000 [], 1 []"; strings.Join(got, ", ") != want {
		t.Errorf("parts %q, want %s", got, want)
	}
}

func TestID_TaskIDsReadBack(t *testing.T) {
	id := card.NewID(opened.Time())
	for _, send := range []int{0, 1, 999} {
		if got, n, ok := card.ParseTaskID(id.TaskID(send)); !ok || got != id || n != send {
			t.Errorf("%s read as %s, %d, %v", id.TaskID(send), got, n, ok)
		}
	}
	for _, task := range []string{"", "dibs_", id.String()[1:], id.String() + "-", id.String() + "-70000", id.String() + "0"} {
		if _, _, ok := card.ParseTaskID(task); ok {
			t.Errorf("%q was taken for a task id", task)
		}
	}
}
