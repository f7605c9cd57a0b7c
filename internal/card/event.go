package card

// EventType names something that happened to a card. It is published with the
// prefix "card.".
type EventType string

// The events that a backend can hear.
const (
	EventClaimed   EventType = "claimed"
	EventApproved  EventType = "approved"
	EventRejected  EventType = "rejected"
	EventClosed    EventType = "closed"
	EventReleased  EventType = "released"
	EventDone      EventType = "done"
	EventExpired   EventType = "expired"
	EventCancelled EventType = "cancelled"
	EventFailed    EventType = "failed"

	// A backend hears these only if it asks for them.

	EventEscalated    EventType = "escalated"
	EventStuck        EventType = "stuck"
	EventStepApproved EventType = "step_approved"
	EventAssigned     EventType = "assigned"
	EventCosigned     EventType = "cosigned"
	EventEdited       EventType = "edited"
)

// The events that only timelines and feeds get.
const (
	EventCreated      EventType = "created"
	EventPressed      EventType = "pressed"
	EventMenu         EventType = "menu"
	EventProcessed    EventType = "processed" // the backend's work is finished
	EventRetried      EventType = "retried"
	EventActed        EventType = "acted"
	EventAcknowledged EventType = "acknowledged" // by an alert's sender
	EventResent       EventType = "resent"
	EventSent         EventType = "sent"
	EventSendFailed   EventType = "send_failed"
	EventMerged       EventType = "merged"
	EventRedrawn      EventType = "redrawn"
)

// Event says who did what to a card, and when.
type Event struct {
	Type EventType `cbor:"1,keyasint"`
	At   Time      `cbor:"2,keyasint"`
	// Version is the card's version once the event had happened.
	Version uint32 `cbor:"3,keyasint"`
	// Actor is the presser, or the name given with an API call. It is empty
	// for what dibs did itself.
	Actor string `cbor:"4,keyasint,omitempty"`
	// Client is the API client that made the call.
	Client string `cbor:"5,keyasint,omitempty"`
	Reason string `cbor:"6,keyasint,omitempty"`

	// Key, Selections and Verdict describe a press.
	Key        string      `cbor:"7,keyasint,omitempty"`
	Selections []Selection `cbor:"8,keyasint,omitempty"`
	Verdict    Verdict     `cbor:"9,keyasint,omitempty"`

	// User is who was assigned the card or made a cosigner, and From whose place they took.
	User string `cbor:"10,keyasint,omitempty" since:"2"`
	From string `cbor:"11,keyasint,omitempty" since:"2"`
	Step int    `cbor:"12,keyasint,omitempty" since:"2"`
	// Result is a backend's answer that came when the card no longer waited for it.
	Result *Result `cbor:"13,keyasint,omitempty" since:"2"`
}
