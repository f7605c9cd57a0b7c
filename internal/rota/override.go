package rota

import (
	"strings"
	"time"

	"dibs/internal/card"
)

// MaxSpan bounds an override, a cover, and the shifts that are asked for at once.
const MaxSpan = 366 * 24 * time.Hour

// endOfTime is the first moment of 2100, from which no shifts are worked out.
const endOfTime = card.Time(4_102_444_800_000)

// Override puts User on call from Start to End.
type Override struct {
	ID    card.ID   `cbor:"1,keyasint"`
	User  string    `cbor:"2,keyasint"`
	Start card.Time `cbor:"3,keyasint"`
	End   card.Time `cbor:"4,keyasint"`
	// For is set if a cover card was won, whose id is then ID. User takes only that person's place.
	For string `cbor:"5,keyasint,omitempty"`
}

const overridePrefix = "ov_"

// Name is the override's public id.
func (o Override) Name() string {
	return overridePrefix + strings.TrimPrefix(o.ID.String(), card.Prefix)
}

// OverrideID reads what Name wrote. Of anything else it makes the zero id, which no override has.
func OverrideID(name string) card.ID {
	rest, prefixed := strings.CutPrefix(name, overridePrefix)
	if id, ok := card.ParseID(card.Prefix + rest); ok && prefixed {
		return id
	}
	return card.ID{}
}

// replace returns who is on call in place of a shift's people.
func (o Override) replace(s Shift) (users []string) {
	if o.For == "" {
		return []string{o.User}
	}
	if !s.Has(o.For) {
		return s.Users
	}
	for _, user := range s.Users {
		if card.SameUser(user, o.For) {
			user = o.User
		}
		if !(Shift{Users: users}).Has(user) {
			users = append(users, user)
		}
	}
	return users
}

// CheckStretch checks the user and the times of an override or a cover, and returns
// when it starts, which is not before now. Its errors are *card.FieldError.
func CheckStretch(user string, start, end, now card.Time) (card.Time, error) {
	switch err := card.CheckUser("user", user); {
	case err != nil:
		return 0, err
	case end <= start:
		return 0, wrong("end", "must be later than start")
	case end <= now:
		return 0, wrong("end", "has passed, and the past cannot be changed")
	}
	start = max(start, now)
	if problem := SpanProblem(start, end); problem != "" {
		return 0, wrong("end", "%s", problem)
	}
	return start, nil
}

// SpanProblem says what is wrong with the end of a span that is too long or too late.
func SpanProblem(since, until card.Time) string {
	switch {
	case until > endOfTime:
		return "must be before 2100"
	case until > since.Add(MaxSpan):
		return "makes it longer than the limit of 366 days; take it in parts"
	}
	return ""
}
