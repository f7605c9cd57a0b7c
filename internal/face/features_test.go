package face

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/card"
	"dibs/internal/card/cardtest"
)

var colleagues = map[Language]map[string]string{
	Chinese: {"ann": "安然", "bob": "包不同", "cy": "欧阳明月", "di": "狄青", "ed": "易德"},
	English: {"ann": "Ann Lee", "bob": "Bob Carter", "cy": "Cynthia Okafor", "di": "Di Wu", "ed": "Ed Moss"},
}

func users(ids ...string) card.Audience { return card.Audience{Users: ids} }

// A moment is a card after some inputs, as one message shows it.
type moment struct {
	name   string
	spec   card.Spec
	inputs []card.Input
	// note is set for the short message, and step for the message of a step that is over.
	note bool
	step int
	// appOnly is for what cannot happen in a chat.
	appOnly bool
}

func inStep(step int, p card.Press) card.Press {
	p.Step = step
	return p
}

func moments(say func(chinese, english string) string) []moment {
	purchase := card.Spec{Rule: card.RuleApprove, Requester: "ann", Reasons: []string{say("预算不足", "No budget")}, CC: users("ed"), Steps: []card.Step{
		{Name: say("主管", "Manager"), To: users("bob")},
		{Name: say("财务", "Finance and treasury"), To: users("cy", "di"), Need: 2, ExpiresIn: 48 * time.Hour},
		{To: users("ed")},
	}}
	leave := card.Spec{Rule: card.RuleApprove, Requester: "ann", Reasons: purchase.Reasons}
	ticket := card.Spec{Rule: card.RuleClaim, Hold: true, Pool: "desk", MaxHeld: 3, HoldFor: 30 * time.Minute}
	alert := card.Spec{Rule: card.RuleClaim, Hold: true, Alert: &card.Alert{Severity: "critical"}, Action: &card.Action{Lasts: 2 * time.Hour}}
	manager := inStep(1, pressBy("bob", "approve"))
	reason := card.Selection{Question: card.ReasonKey, Options: purchase.Reasons}
	cosign := card.Order{Verb: card.Cosign, User: "ed"}
	type in = []card.Input
	return []moment{
		{name: "the first step", spec: purchase},
		{name: "a step's last approver", spec: purchase, inputs: in{manager}, step: 1},
		{name: "the second step", spec: purchase, inputs: in{manager, card.Tick{}}},
		{name: "one of a step's two approvers", spec: purchase, inputs: in{manager, inStep(2, pressBy("cy", "approve"))}},
		{name: "a step's rejecter", spec: purchase, inputs: in{manager, inStep(2, pressBy("cy", "reject", reason))}},
		{name: "a withdrawn request", spec: purchase, inputs: in{manager, pressBy("ann", "withdraw"), card.Tick{}}},
		{name: "the requester, at first", spec: purchase, note: true},
		{name: "the requester reminds", spec: purchase, inputs: in{manager, inStep(2, pressBy("cy", "approve")), pressBy("ann", "nudge")}, note: true},
		{name: "the requester reminds again", spec: purchase, inputs: in{pressBy("ann", "nudge"), pressBy("ann", "nudge")}, note: true},
		{name: "the requester withdraws", spec: purchase, inputs: in{pressBy("ann", "withdraw")}, note: true},
		{name: "word of the end", spec: purchase, note: true, inputs: in{
			manager, inStep(2, pressBy("cy", "approve")), inStep(2, pressBy("di", "approve")), inStep(3, pressBy("ed", "approve")), card.Tick{}}},
		{name: "word of a rejection", spec: purchase, inputs: in{manager, inStep(2, pressBy("cy", "reject", reason)), card.Tick{}}, note: true},
		{name: "word of a stuck step", spec: purchase, inputs: in{manager, leaves("di"), card.Review{}}, note: true},
		{name: "word of a stuck approval", spec: leave, inputs: in{cosign, leaves("ed"), card.Review{}}, note: true, appOnly: true},
		{name: "a rejection with a reason", spec: leave, inputs: in{pressBy("bob", "reject", reason)}},
		{name: "a cosigner is added", spec: leave, inputs: in{cosign}},
		{name: "an approver, before the cosigner", spec: leave, inputs: in{cosign, pressBy("bob", "approve")}},
		{name: "the cosigner, before the approver", spec: leave, inputs: in{cosign, pressBy("ed", "approve")}},
		{name: "somebody who handed over", spec: leave, inputs: in{card.Order{Verb: card.Assign, From: "bob", User: "ed"}, pressBy("bob", "approve")}, appOnly: true},
		{name: "a claim with a time limit", spec: ticket},
		{name: "a hold that runs out", spec: ticket, inputs: in{pressBy("cy", "claim")}},
		{name: "a renewal", spec: ticket, inputs: in{pressBy("cy", "claim"), pressBy("cy", "renew")}},
		{name: "a hold that ran out", spec: ticket, inputs: in{pressBy("cy", "claim"), passes(time.Hour), pressBy("cy", "done")}},
		{name: "somebody at the limit", spec: ticket, inputs: in{pressBy("di", "claim")}},
		{name: "an assigned claim", spec: ticket, inputs: in{card.Order{Verb: card.Assign, User: "cy"}}},
		{name: "word of an assigned seat", spec: card.Spec{Rule: card.RuleClaim, Seats: 2}, inputs: in{card.Order{Verb: card.Assign, User: "cy"}}, note: true},
		{name: "a silence that failed", spec: alert, inputs: in{pressBy("cy", "act"), card.ActionOver{Failed: true}}},
		{name: "word of a silence that failed", spec: alert, inputs: in{pressBy("cy", "act"), card.ActionOver{Failed: true}}, note: true},
	}
}

// These two are changes in the world, and never reach the rules.
type (
	departure struct {
		card.Tick
		user string
	}
	wait struct {
		card.Tick
		time.Duration
	}
)

func leaves(user string) card.Input     { return departure{user: user} }
func passes(d time.Duration) card.Input { return wait{Duration: d} }

// draw returns the answer to the last input if that is a press, and else the shared face.
func (m moment) draw(t *testing.T, p Painter, channel card.Destination) Face {
	spec := m.spec
	spec.Channel, spec.Title = channel, "T"
	w := cardtest.New(card.New(card.ID{1}, &spec, noon), noon)
	w.Held = map[string]int{"di": 3}
	to := users("bob", "cy", "di")
	if spec.InChat() {
		spec.Chat, to = "wr", card.Audience{Chat: "wr"}
	}
	var effects card.Effects
	for _, in := range append([]card.Input{card.Created{To: to}}, m.inputs...) {
		switch in := in.(type) {
		case departure:
			w.Gone = append(w.Gone, in.user)
		case wait:
			w.Time = w.Time.Add(in.Duration)
		default:
			if effects = w.Decide(in); effects.Refusal != nil {
				t.Fatalf("%s: %+v", m.name, effects.Refusal)
			}
		}
	}
	c := w.Card.AsOfStep(m.step)
	names := func(user string) string { return colleagues[p.Language][user] }
	if m.note {
		return p.NoteReply(c, effects.Verdict, names)
	}
	return p.Reply(c, effects.Verdict, names)
}

var record = flag.Bool("record", false, "write testdata/features.txt afresh")

// The file is for reading: it shows each moment in both languages, on an app and in a chat.
func TestPainter_FeaturesReadAsRecordedAndFit(t *testing.T) {
	var got strings.Builder
	for _, p := range []Painter{{Language: Chinese}, {Language: English}} {
		for _, m := range moments(p.say) {
			fmt.Fprintf(&got, "%s\n", m.name)
			for _, channel := range []card.Destination{"app:a", "bot:b"} {
				if channel.Kind() == card.Bot && (m.spec.Steps != nil || m.appOnly) {
					continue
				}
				f := m.draw(t, p, channel)
				checkFits(t, f, RoomIn(channel.Kind() == card.Bot))
				fmt.Fprintf(&got, "  %s: %s\n", channel.Kind(), strings.ReplaceAll(reads(f), "\n", " / "))
			}
		}
	}
	const path = "testdata/features.txt"
	if *record {
		if err := os.WriteFile(path, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), got.String()); err != nil || diff != "" {
		t.Errorf("%v; if this is meant, run with -record:\n%s", err, diff)
	}
}

// checkFits takes a chat's limits for the parts that Room does not give, since they are the lower.
func checkFits(t *testing.T, f Face, room Room) {
	t.Helper()
	within := func(limit int, text string) {
		if utf8.RuneCountInString(text) > limit {
			t.Errorf("%q would be cut at %d in: %s", text, limit, reads(f))
		}
	}
	within(room.State, f.Source.Text)
	within(room.Summary, f.Heading.Text)
	within(room.Text, f.Text)
	within(room.Text, f.Quote.Text)
	within(13, f.Selection.Title)
	for _, o := range f.Selection.Options {
		within(10, o.Text)
	}
	for _, r := range f.Rows {
		within(5, r.Name)
		within(26, r.Value)
	}
	for _, b := range f.Buttons {
		if f.ReplaceText == "" {
			within(10, b.Text)
		}
	}
}

func TestPainter_LinksToThePageThroughEveryChange(t *testing.T) {
	const page, own = "https://dibs.example/me", "https://erp.example"
	p := Painter{Page: func(card.Card) string { return page }}
	rows := func(n int) []card.Field { return slices.Repeat([]card.Field{{Name: "项"}}, n) }
	where := func(f Face) string {
		switch {
		case len(f.Rows) > maxRows:
			return "too many rows"
		case f.Action.URL == page:
			return "card"
		case slices.ContainsFunc(f.Rows, func(r Row) bool { return r.URL == page && r.Type == OpensURL }):
			return "row"
		}
		return "none"
	}
	result := card.Order{Verb: card.Complete, Result: &card.Result{Fields: rows(3), Link: own}}
	for _, tc := range []struct {
		spec       card.Spec
		first, end string
	}{
		{card.Spec{Rule: card.RuleApprove, Need: 2}, "card", "row"},
		{card.Spec{Rule: card.RuleApprove, Link: own, Fields: rows(5)}, "row", "row"},
		{card.Spec{Rule: card.RuleApprove, Link: own, Fields: rows(6)}, "none", "none"},
		{card.Spec{Rule: card.RulePoll}, "card", "card"},
		{card.Spec{Rule: card.RuleNotice}, "card", "card"},
		{card.Spec{Rule: card.RulePoll, Questions: lunch(card.Radio)}, "none", "none"},
		{card.Spec{Rule: card.RulePoll, Questions: lunch(card.Dropdown)}, "none", "none"},
		{card.Spec{Rule: card.RuleApprove, Template: []byte(`{"card_type": "button_interaction"}`)}, "none", "none"},
	} {
		open := newCard(withBackend(tc.spec))
		ended := after(open, pressBy("a", "approve"), pressBy("b", "approve"), result)
		got := fmt.Sprint(where(p.Face(open, strings.ToUpper)), where(p.Reply(open, card.VerdictApproved, strings.ToUpper)), " ",
			where(p.Face(ended, strings.ToUpper)), where(p.Reply(ended, card.VerdictTooLate, strings.ToUpper)))
		if want := tc.first + tc.first + " " + tc.end + tc.end; got != want {
			t.Errorf("%+v: got %s, want %s", tc.spec, got, want)
		}
	}
	if note := p.Note(newCard(card.Spec{Rule: card.RuleApprove}), strings.ToUpper); where(note) != "card" {
		t.Errorf("a note has %+v", note)
	}
}

func TestPainter_ManyStepsLoseTheirOldestLinesFirst(t *testing.T) {
	m := moment{spec: card.Spec{Rule: card.RuleApprove, Requester: "ann"}}
	for step := 1; step <= 10; step++ {
		m.spec.Steps = append(m.spec.Steps, card.Step{To: users("cy")})
		if step < 9 {
			m.inputs = append(m.inputs, inStep(step, pressBy("cy", fmt.Sprint("approve_", step))))
		}
	}
	m.inputs = append(m.inputs, card.Tick{})
	for note, end := range map[bool]string{false: "Step 8: approved by Cynthia Okafor", true: "Step 9: waiting\nNext: Step 10"} {
		m.note = note
		f := m.draw(t, Painter{Language: English}, "app:a")
		if checkFits(t, f, RoomIn(false)); !strings.HasSuffix(f.Quote.Text, end) {
			t.Errorf("got %s", reads(f))
		}
	}
}
