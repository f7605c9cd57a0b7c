package card

import "slices"

// The refusals that concern rotas, each with its details.
const (
	NoSuchRota       RefusalCode = "no_such_rota"     // its name
	NoSuchOverride   RefusalCode = "no_such_override" // the rota
	RotaInUse        RefusalCode = "rota_in_use"      // a card that names it
	CoverAsked       RefusalCode = "cover_asked"      // the open card that asks
	TooManyRotas     RefusalCode = "too_many_rotas"
	TooManyOverrides RefusalCode = "too_many_overrides"
	AlreadyOver      RefusalCode = "already_over"
	Outdated         RefusalCode = "outdated" // a rota or the calendar has changed since the shifts were worked out
)

// Cover asks for somebody to take User's shifts on a rota from Start to End.
type Cover struct {
	Rota  string `cbor:"1,keyasint"`
	User  string `cbor:"2,keyasint"`
	Start Time   `cbor:"3,keyasint"`
	End   Time   `cbor:"4,keyasint"`
}

// Overlaps reports whether it asks for any of the time from start to end.
func (c *Cover) Overlaps(start, end Time) bool { return c.Start < end && start < c.End }

// Rotas lists those that the card may need after it has first been sent.
func (s *Spec) Rotas() (rotas []string) {
	add := func(rota string) {
		if rota != "" && !slices.Contains(rotas, rota) {
			rotas = append(rotas, rota)
		}
	}
	for _, e := range s.Escalate {
		add(e.To.Rota)
	}
	for _, step := range s.Steps {
		for _, to := range step.audiences() {
			add(to.Rota)
		}
	}
	if add(s.CC.Rota); s.Cover != nil {
		add(s.Cover.Rota)
	}
	return rotas
}

// unknownRota returns one that a new card names and that does not exist, if any.
func (ch *change) unknownRota(to Audience) string {
	for _, rota := range append(ch.Spec.Rotas(), to.Rota) {
		if rota != "" && len(ch.world.OnCall(rota)) == 0 {
			return rota
		}
	}
	return ""
}

// withOnCall names whoever is on call, in place of an audience's rota.
func (ch *change) withOnCall(to Audience) Audience {
	if to.Rota != "" {
		to.Users, to.Rota = Distinct(slices.Concat(to.Users, ch.world.OnCall(to.Rota))), ""
	}
	return to
}

// tooFewOnCall is what Prepare would have found if they had been named.
func (ch *change) tooFewOnCall(to Audience) bool {
	if to.Public() || ch.WillAskMore() {
		return false
	}
	users, _ := ch.expand(to)
	return len(users) < max(ch.Need(), ch.Seats())
}

// creditRota marks the messages from the given one on as having gone to a rota.
func (ch *change) creditRota(from int, rota string) {
	for i := from; i < len(ch.Messages); i++ {
		ch.Messages[i].Rota = rota
	}
}
