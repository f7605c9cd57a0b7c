package page

import (
	"cmp"
	"fmt"
	"strings"

	"dibs/internal/card"
	"dibs/store"
)

const (
	// maxEvents bounds the work of one page. A race of 10,000 leaves half as many.
	maxEvents  = 20_000
	maxEntries = 100
	// A step names so many of those whom it waits for, among its first maxPeople.
	maxAwaited, maxPeople = 10, 2000
)

// entry is something that somebody did.
type entry struct {
	At, What, Comment string
}

// repeat tells a press that only refreshed a copy, which has the verdict of the first.
type repeat struct {
	user    string
	verdict card.Verdict
	step    int
}

// history lists the latest moves that counted. It has none of a poll's, which are
// people's answers, and no reason that was written for an operator.
func (v *visit) history(tx *store.Tx, c card.Card) (entries []entry) {
	if c.Spec.Rule == card.RulePoll {
		return nil
	}
	var events []card.Event
	read, said := 0, map[repeat]bool{}
	for e := range tx.Timeline(c.ID, 0) {
		if read++; read > maxEvents {
			break
		}
		if e.Type == card.EventReleased {
			clear(said)
		}
		r := repeat{card.UserKey(e.Actor), e.Verdict, e.Step}
		if _, shown := deed(e.Event); shown && !said[r] {
			events = append(events, e.Event)
			said[r] = e.Verdict != "" && e.Verdict != card.VerdictRenewed && e.Verdict != card.VerdictNudged
		}
	}
	names := v.names(tx)
	for _, e := range events[max(len(events)-maxEntries, 0):] {
		who := cmp.Or(e.Actor, v.say("系统", "The system"))
		if e.Client == "" && e.Actor != "" { // A client's actor is any text.
			who = names(e.Actor)
		}
		did, _ := deed(e)
		what := did.in(v.painter.Language)
		if e.User != "" {
			what = fmt.Sprintf(what, names(e.User))
		}
		if e.Reason == card.HoldLapsedReason && e.Actor == "" {
			e.Reason = v.say("到期未续期", "The hold ran out")
		}
		entries = append(entries, entry{v.painter.Moment(e.At), who + " " + what, e.Reason})
	}
	return entries
}

// deed words an event, with a %s for its User if it has one.
func deed(e card.Event) (_ words, shown bool) {
	// A press is followed by the events that it causes, which would say it twice.
	ordered := e.Client != "" || e.Actor == ""
	switch {
	case e.Type == card.EventPressed:
		w, ok := pressDeeds[e.Verdict]
		return w, ok
	case e.Type == card.EventAssigned && e.From != "":
		return words{"转交给 %s", "handed it over to %s"}, true
	case e.Type == card.EventAssigned:
		return words{"指派给 %s", "assigned it to %s"}, true
	case e.Type == card.EventCosigned:
		return words{"加签 %s", "added %s as a cosigner"}, true
	case e.Type == card.EventReleased:
		return pressDeeds[card.VerdictReleased], ordered
	case e.Type == card.EventDone:
		return pressDeeds[card.VerdictDone], ordered
	}
	return words{}, false
}

var pressDeeds = map[card.Verdict]words{
	card.VerdictWon:       {"接单", "took it"},
	card.VerdictApproved:  {"同意", "approved"},
	card.VerdictRejected:  {"驳回", "rejected it"},
	card.VerdictDone:      {"完成", "finished it"},
	card.VerdictReleased:  {"退回", "released it"},
	card.VerdictRenewed:   {"续期", "renewed the hold"},
	card.VerdictActed:     {"静默", "asked for a silence"},
	card.VerdictNudged:    {"催办", "sent a reminder"},
	card.VerdictWithdrawn: {"撤回", "withdrew it"},
}

type step struct {
	Name, Says string
	State      card.StepState
}

// steps shows an approval's stages, or an open approval without any as one.
func (v *visit) steps(tx *store.Tx, c card.Card) (steps []step) {
	if c.Spec.Rule == card.RuleApprove && c.Step() == 0 && c.State == card.Open {
		return []step{{v.say("审批", "Approval"), v.standing(tx, c, card.StepOpen, c.Winners), card.StepOpen}}
	}
	for i, s := range c.Spec.Steps {
		state, approvers := c.StepAt(i + 1)
		steps = append(steps, step{cmp.Or(s.Name, fmt.Sprintf(v.say("第 %d 步", "Step %d"), i+1)), v.standing(tx, c, state, approvers), state})
	}
	return steps
}

// standing says who has approved a step, and whom it waits for.
func (v *visit) standing(tx *store.Tx, c card.Card, state card.StepState, approvers []string) string {
	var parts []string
	add := func(format string, users []string) {
		names := make([]string, min(len(users), maxAwaited))
		for i := range names {
			names[i] = v.names(tx)(users[i])
		}
		if len(users) > maxAwaited {
			names = append(names, "…")
		}
		if len(users) > 0 {
			parts = append(parts, fmt.Sprintf(format, strings.Join(names, v.say("、", ", "))))
		}
	}
	add(v.say("%s 已同意", "Approved by %s"), approvers)
	switch state {
	case card.StepOpen:
		add(v.say("等待 %s", "Waiting for %s"), awaited(tx, c))
	case card.StepRejected:
		add(v.say("%s 已驳回", "Rejected by %s"), c.Winners)
	case card.StepWaiting:
		parts = append(parts, v.say("未开始", "Not begun"))
	case card.StepEnded:
		parts = append(parts, v.say("未完成", "Not finished"))
	case card.StepApproved:
	}
	return strings.Join(parts, " · ")
}

func awaited(tx *store.Tx, c card.Card) (users []string) {
	read := 0
	for _, p := range tx.People(c.ID, "") {
		if c.Awaits(p) {
			users = append(users, p.User)
		}
		if read++; read == maxPeople || len(users) > maxAwaited {
			break
		}
	}
	return users
}
