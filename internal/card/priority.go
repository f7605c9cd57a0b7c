package card

// Priority says which cards leave first, and how much of a person's allowance
// they may use.
type Priority string

// The priorities.
const (
	High   Priority = "high"
	Normal Priority = "normal"
	Low    Priority = "low"
)

// Urgency is the card's priority: the one that it was given, or its kind's.
func (c Card) Urgency() Priority {
	switch {
	case c.Spec.Priority != "":
		return c.Spec.Priority
	case c.Spec.Alert != nil, c.Digest != nil:
		return High
	case c.Spec.Rule == RuleNotice:
		return Low
	}
	return Normal
}
