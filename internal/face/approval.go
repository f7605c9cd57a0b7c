package face

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"dibs/internal/card"
)

// stepName is a step's own name, or else its number.
func (d drawing) stepName(step int) string {
	return cmp.Or(d.Spec.Steps[step-1].Name, fmt.Sprintf(d.say("第 %d 步", "Step %d"), step))
}

// stepLabel says where the card is in its steps. A name for which the line above
// the title has no room is returned apart.
func (d drawing) stepLabel() (label, longName string) {
	if d.Step() == 0 {
		return "", ""
	}
	place := fmt.Sprintf(d.say("审批 %d/%d", "Step %d/%d"), d.Step(), len(d.Spec.Steps))
	name := d.Spec.Steps[d.Step()-1].Name
	if label = join(separator, place, name); utf8.RuneCountInString(label) > d.room().State {
		return place, name
	}
	return label, ""
}

// endedAtStep names the step that a card did not get past.
func (d drawing) endedAtStep() string {
	if d.Step() == 0 {
		return ""
	}
	return d.labelled(fmt.Sprintf(d.say("止于第 %d 步", "Ended at step %d"), d.Step()), d.Spec.Steps[d.Step()-1].Name)
}

// latest joins as many of the last lines as a quoted block has room for.
func (d drawing) latest(lines []string) string {
	for len(lines) > 1 && utf8.RuneCountInString(strings.Join(lines, "\n")) > d.room().Text {
		lines = lines[1:]
	}
	return strings.Join(lines, "\n")
}

// passedOn reports whether the face is that of a step after which another opened.
func (d drawing) passedOn() bool { return d.Outcome == card.Approved && d.Step() < len(d.Spec.Steps) }

// passedLines says who approved each of the first so many steps.
func (d drawing) passedLines(steps int) (lines []string) {
	for i, passed := range d.Passed[:steps] {
		lines = append(lines, d.labelled(d.stepName(i+1), fmt.Sprintf(d.say("%s 已同意", "approved by %s"), d.some(passed.Approvers))))
	}
	return lines
}

// drawPassed shows an approver what came before their step.
func (d drawing) drawPassed(f *Face) {
	if d.Step() > 1 {
		f.Quote = cmp.Or(f.Quote, d.quote(d.say("审批进度", "So far"), d.latest(d.passedLines(d.Step()-1))))
	}
}

// drawProgress is for a requester, who sees every step, and may remind or withdraw.
func (d drawing) drawProgress(f *Face) {
	now := d.say("待审批", "waiting")
	if approvers := d.Approvers(); len(approvers) > 0 {
		now = fmt.Sprintf(d.say("%s 已同意，等待其他人", "approved by %s so far"), d.some(approvers))
	}
	lines := append(d.passedLines(d.Step()-1), d.labelled(d.stepName(d.Step()), now))
	if d.Step() < len(d.Spec.Steps) {
		lines[len(lines)-1] += "\n" + d.labelled(d.say("下一步", "Next"), d.stepName(d.Step()+1))
	}
	f.Quote = d.quote(d.say("审批进度", "Progress"), d.latest(lines))
	f.Buttons = []Button{
		{Text: d.say("刷新", "Refresh"), Style: Primary, Key: string(card.MoveRefresh)},
		d.button(card.MoveNudge, Secondary), d.button(card.MoveWithdraw, Danger),
	}
}

// reasons is the drop-down for whoever rejects.
func (d drawing) reasons() Selector {
	s := Selector{
		Key: card.ReasonKey, Title: d.say("驳回原因", "If rejected"), Selected: card.NoReason,
		Options: []Option{{ID: card.NoReason, Text: d.say("无", "No reason")}},
	}
	for _, reason := range d.Spec.Reasons {
		s.Options = append(s.Options, Option{ID: reason, Text: reason})
	}
	return s
}

// approvals counts those that go towards what the card, or its step, needs.
func (d drawing) approvals() (n int) {
	for _, user := range d.Approvers() {
		if !slices.ContainsFunc(d.Cosigners, func(cosigner string) bool { return card.SameUser(cosigner, user) }) {
			n++
		}
	}
	return min(n, d.Need())
}
