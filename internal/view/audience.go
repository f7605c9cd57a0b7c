package view

import (
	"fmt"

	"dibs/internal/card"
)

// Audience is who a card goes to: people of an app, or a bot's chat.
type Audience struct {
	Users       []string `json:"users,omitempty"`
	Departments []int64  `json:"departments,omitempty"`
	Tags        []int64  `json:"tags,omitempty"`
	Everyone    bool     `json:"everyone,omitempty"`
	Chat        string   `json:"chat,omitempty"`

	Rota    string   `json:"rota,omitempty" maxLength:"63" doc:"Whoever is on call when the message is due, as if named."`
	Mobiles []string `json:"mobiles,omitempty" doc:"Looked up when the request is made. One that nobody has gets 422."`
	Emails  []string `json:"emails,omitempty" doc:"Like mobiles."`
	Manager int      `json:"manager,omitempty" minimum:"1" maximum:"5" doc:"1 is the requester's direct leader, and 2 theirs. Looked up when the request is made."`
}

// AudienceOf returns the public form of a.
func AudienceOf(a card.Audience) Audience {
	return Audience{Users: a.Users, Departments: a.Departments, Tags: a.Tags, Everyone: a.Everyone, Chat: a.Chat, Rota: a.Rota}
}

// Stored leaves out those who have to be looked up.
func (a Audience) Stored() card.Audience {
	return card.Audience{Users: a.Users, Departments: a.Departments, Tags: a.Tags, Everyone: a.Everyone, Chat: a.Chat, Rota: a.Rota}
}

// NeedsLookup reports whether it holds people whom Stored leaves out.
func (a Audience) NeedsLookup() bool { return len(a.Mobiles)+len(a.Emails)+a.Manager > 0 }

// Audiences yields each audience of the request with its field's name, to be changed in place.
func (n *NewCard) Audiences(yield func(field string, to *Audience) bool) {
	more := yield("to", &n.To) && yield("cc", &n.CC)
	escalations := func(prefix string, all []Escalation) {
		for i := range all {
			more = more && yield(fmt.Sprintf("%sescalate[%d].to", prefix, i), &all[i].To)
		}
	}
	escalations("", n.Escalate)
	for i := range n.Steps {
		step, prefix := &n.Steps[i], fmt.Sprintf("steps[%d].", i)
		more = more && yield(prefix+"to", &step.To) && yield(prefix+"fallback", &step.Fallback)
		escalations(prefix, step.Escalate)
	}
}
