package card

// Check checks an order for a card with the given spec. Its errors are *FieldError.
func (o Order) Check(s *Spec) error {
	err := firstError(o.By.Check(), s.CheckAudience("to", o.To, false))
	switch o.Verb {
	case Assign:
		return firstError(err, CheckUser("user", o.User), o.checkAssign(s))
	case Cosign:
		if s.Rule != RuleApprove {
			return wrong("user", "can cosign only an approval, and this card's rule is %q", s.Rule)
		}
		return firstError(err, CheckUser("user", o.User))
	case Edit:
		return firstError(err, o.Changes.check(s))
	default:
		return err
	}
}

func (o Order) checkAssign(s *Spec) error {
	switch {
	case s.Rule != RuleClaim && s.Rule != RuleApprove:
		return wrong("user", "can be assigned only a claim or an approval, and this card's rule is %q; send it to them instead", s.Rule)
	case s.Rule == RuleApprove && s.InChat():
		return wrong("from", "has no place to hand over, since anyone in the chat may approve; use cosign to require a person")
	case s.Rule == RuleApprove && o.From == "":
		return wrong("from", "is needed on an approval; say whose place the user takes")
	case o.From != "":
		return CheckUser("from", o.From)
	}
	return nil
}

func (c Changes) check(s *Spec) error {
	const onlyTiming = "so that people decide on what they saw; only priority and expires_in can, so cancel it and send another"
	switch field := c.contentField(); {
	case field == "" && c.Priority == "" && c.ExpiresIn == 0:
		return wrong("", "changes nothing; give title, text, fields, link, metadata, priority or expires_in")
	case field != "" && s.Rule == RuleApprove:
		return wrong(field, "cannot change on an approval, "+onlyTiming)
	case field != "" && s.Template != nil:
		return wrong(field, "cannot change on a template_card, "+onlyTiming)
	case field == "" || s.Title == "": // The rules refuse a summary and an adopted card.
		return checkSpan("expires_in", c.ExpiresIn)
	}
	return firstError(c.applyTo(*s).checkContent(), checkSpan("expires_in", c.ExpiresIn))
}
