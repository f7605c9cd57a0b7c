package card

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// checkSpan takes zero for "not given".
func checkSpan(field string, d time.Duration) error {
	if d != 0 && (d < time.Second || d > MaxLifetime) {
		return wrong(field, "must be from 1s to 366 days")
	}
	return nil
}

func (s *Spec) checkHold() error {
	switch {
	case s.Pool != "" && !s.Hold:
		return wrong("pool", "counts the cards that a person holds; add hold, or remove it")
	case s.HoldFor != 0 && !s.Hold:
		return wrong("hold_for", "bounds a hold; add hold, or remove it")
	case s.MaxHeld != 0 && s.Pool == "":
		return wrong("max_held", "needs a pool in which to count")
	case s.MaxHeld < 0 || s.MaxHeld > MaxWinners:
		return wrong("max_held", "must be from 1 to %d", MaxWinners)
	case s.HoldFor != 0 && slices.ContainsFunc(s.Buttons, func(b Button) bool { return b.Key == string(MoveRenew) }):
		return wrong("template_card", `has the key "renew", which hold_for uses; choose another`)
	}
	return firstError(checkKey("pool", s.Pool), checkSpan("hold_for", s.HoldFor))
}

func (s *Spec) checkApproval() error {
	switch {
	case len(s.Reasons) > maxReasons:
		return wrong("reasons", "has %d, and a drop-down has room for %d", len(s.Reasons), maxReasons)
	case len(s.Reasons) > 0 && (len(s.Questions) > 0 || s.Template != nil):
		return wrong("reasons", "needs the card's one drop-down, so it cannot go with select or template_card")
	case slices.Contains(s.Reasons, NoReason):
		return wrong("reasons", "has %q, which is how the drop-down starts; word it otherwise", NoReason)
	case !s.CC.Empty() && s.InChat():
		return wrong("cc", "needs an app, since a bot reaches only its chat, which sees the end")
	case len(s.CC.Users) > usersPerSend:
		return wrong("cc.users", "has %d people, over the limit of %d; use departments or tags", len(s.CC.Users), usersPerSend)
	}
	options := make([]Option, len(s.Reasons))
	for i, reason := range s.Reasons {
		options[i] = Option{ID: reason, Text: reason}
	}
	return firstError(checkChoices("reasons", options), s.CheckAudience("cc", s.CC, true))
}

func (s *Spec) checkSteps(to Audience) error {
	const inEachStep = "cannot go with steps; give it in each step"
	switch {
	case s.Steps == nil && s.SkipRepeats:
		return wrong("skip_repeats", "needs steps")
	case s.Steps == nil:
		return nil
	case len(s.Steps) == 0 || len(s.Steps) > maxSteps:
		return wrong("steps", "has %d steps; give 1 to %d", len(s.Steps), maxSteps)
	case s.InChat():
		return wrong("steps", "needs an app, since each step goes to its own people")
	case !to.Empty():
		return wrong("to", inEachStep)
	case s.Need != 0 || s.NeedAll:
		return wrong("need", inEachStep)
	case len(s.Escalate) > 0:
		return wrong("escalate", inEachStep)
	}
	named := 0
	for i, step := range s.Steps {
		for _, to := range step.audiences() {
			named += len(to.Users)
		}
		if err, ok := errors.AsType[*FieldError](s.checkStep(step)); ok {
			return wrong(fmt.Sprintf("steps[%d].%s", i, err.Field), "%s", err.Problem)
		}
	}
	// Every press reads the steps.
	if named > 2*usersPerSend {
		return wrong("steps", "name %d people in all, over the limit of %d; use departments or tags", named, 2*usersPerSend)
	}
	return nil
}

// checkStep holds a step to what a card of its own would be held to.
func (s *Spec) checkStep(step Step) error {
	if step.Need < 0 || step.Need > MaxWinners {
		return wrong("need", `must be from 1 to %d, or "all"`, MaxWinners)
	}
	if s.ExpiresIn > 0 && step.ExpiresIn > s.ExpiresIn {
		return wrong("expires_in", "is longer than the card's, which covers all the steps; shorten it, or lengthen the card's")
	}
	alone := Spec{Channel: s.Channel, Rule: RuleApprove, NeedAll: step.NeedAll, ExpiresIn: cmp.Or(step.ExpiresIn, s.ExpiresIn), Escalate: step.Escalate}
	return firstError(checkKey("name", step.Name), alone.CheckAudience("to", step.To, true),
		alone.CheckAudience("fallback", step.Fallback, true), alone.checkTimers())
}
