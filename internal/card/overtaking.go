package card

// Overtaking is something that has happened to a card since a backend call was
// queued. A backend that got the call now would take its old news for the latest.
type Overtaking string

// What can overtake a call.
const (
	SinceCancelled Overtaking = "cancelled"
	SinceReleased  Overtaking = "released"
	SinceCompleted Overtaking = "completed" // with a hold, only the backend's part of the work
	SinceDecided   Overtaking = "decided"
)

// Overtakes says what has happened to the card since it had a status, or is empty.
// A failure does not count, since a dead call is its usual cause.
func (c Card) Overtakes(then Status) Overtaking {
	switch {
	case c.State == Cancelled && then.State != Cancelled:
		return SinceCancelled
	case c.Spec.Hold && c.Round > then.Round:
		return SinceReleased
	case c.State != then.State && (c.State == Completed || c.State == Held && then.State != Open):
		return SinceCompleted
	case c.Outcome != "" && then.Outcome == "":
		return SinceDecided
	}
	return ""
}
