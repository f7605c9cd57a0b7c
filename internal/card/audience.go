package card

import "slices"

// usersPerSend is WeCom's limit on the named users of one message.
const usersPerSend = 1000

// Audience is who a card goes to: people of an app, or a bot's chat.
type Audience struct {
	Users       []string `cbor:"1,keyasint,omitempty"`
	Departments []int64  `cbor:"2,keyasint,omitempty"`
	Tags        []int64  `cbor:"3,keyasint,omitempty"`
	Everyone    bool     `cbor:"4,keyasint,omitempty"`
	Chat        string   `cbor:"5,keyasint,omitempty"`
	// Rota stands for whoever is on call when the message is due. No message holds it.
	Rota string `cbor:"6,keyasint,omitempty" json:",omitempty" since:"2"`
}

// Public reports whether the audience holds people whom it does not name.
func (a Audience) Public() bool { return a.Chat != "" || a.HasGroups() }

// HasGroups reports whether the audience holds departments, tags or everyone.
func (a Audience) HasGroups() bool { return a.Everyone || len(a.Departments) > 0 || len(a.Tags) > 0 }

// Groups is the audience without those whom it names.
func (a Audience) Groups() Audience {
	return Audience{Departments: a.Departments, Tags: a.Tags, Everyone: a.Everyone}
}

// Empty reports whether the audience holds nobody.
func (a Audience) Empty() bool { return !a.namesAny() && !a.Public() }

// namesAny reports whether the audience holds anybody who will be asked by name.
func (a Audience) namesAny() bool { return len(a.Users) > 0 || a.Rota != "" }

// Split cuts the audience into parts that each fit one message, naming each
// person once. Departments and tags go with the first part.
func (a Audience) Split() []Audience {
	users := Distinct(a.Users)
	first := a
	first.Users = users[:min(len(users), usersPerSend)]
	parts := []Audience{first}
	for chunk := range slices.Chunk(users[len(first.Users):], usersPerSend) {
		parts = append(parts, Audience{Users: chunk})
	}
	return parts
}

// Distinct keeps the first spelling of each user.
func Distinct(users []string) []string {
	seen := make(map[string]bool, len(users))
	return slices.DeleteFunc(slices.Clone(users), func(user string) bool {
		key := UserKey(user)
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}
