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

// Rank is 0 for the priority that leaves first.
func (p Priority) Rank() int {
	switch p {
	case High:
		return 0
	case Low:
		return 2
	default:
		return 1
	}
}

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
