package people

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

const (
	// MaxContacts bounds the mobiles of one request, and its emails.
	MaxContacts = 1000
	// ContactsWait is the longest that Users takes to give up on WeCom.
	ContactsWait = 2 * time.Minute

	// An older answer is asked for again. An older hit still serves if that cannot be done.
	hitLife, missLife = 24 * time.Hour, 12 * time.Hour
	digestBytes       = 16
	requestsAtOnce    = 4
)

// ErrUnavailable marks a look-up to which WeCom gave no answer.
var ErrUnavailable = errors.New("WeCom cannot look up mobiles and emails now")

// Contacts finds people by mobile and by email. WeCom bars those calls for a day
// once too many have missed, so every call is made under a reservation of misses.
type Contacts struct {
	*shared
	// A round takes the turn that its first contact picks, so that requests for the
	// same one, arriving together, ask WeCom once.
	turns [requestsAtOnce]chan struct{}
	// inDoubt is set once a call has had no answer, and so had to count as a miss.
	inDoubt atomic.Bool
}

func newContacts(s *shared) *Contacts {
	c := &Contacts{shared: s}
	for i := range c.turns {
		c.turns[i] = make(chan struct{}, 1)
	}
	return c
}

// contactKind is mobiles or emails.
type contactKind struct {
	field string
	clean func(typed string) (string, bool)
	form  string
}

const mobilesField, emailsField = "mobiles", "emails"

// contact is one mobile or email of a request.
type contact struct {
	field string // such as mobiles[1]
	value string
	// Contact has the Digest from the start, and the rest as it is learnt.
	store.Contact
	// answered is set once User, or its absence, can be relied on.
	answered bool
	// missedOnce is set for an email that has been tried as one kind of mailbox.
	missedOnce bool
}

// Users returns the people who have these mobiles and emails, each once and in
// order. One that is malformed or nobody's gives a *card.FieldError, as does a new
// one while no more misses can be risked. Other errors wrap ErrUnavailable,
// store.ErrFormat, or the cluster's.
func (c *Contacts) Users(ctx context.Context, app string, mobiles, emails []string) ([]string, error) {
	if len(mobiles)+len(emails) == 0 {
		return nil, nil
	}
	settings := c.settings.Load().apps[app]
	client, ok := c.Apps.Client(app)
	if !ok || settings.CorpID == "" {
		return nil, &card.FieldError{Field: "app", Problem: "must name a configured app, for mobiles and emails to be looked up"}
	}
	byMobile, err := parseContacts(contactKind{mobilesField, cleanMobile, "a mobile number, such as 13800138000 or +852 5123 4567"}, mobiles, settings.Secret)
	if err != nil {
		return nil, err
	}
	byEmail, err := parseContacts(contactKind{emailsField, cleanEmail, "an email address, such as ann@example.com"}, emails, settings.Secret)
	if err != nil {
		return nil, err
	}
	if err := c.needFormat(ctx); err != nil {
		return nil, err
	}

	all := slices.Concat(byMobile, byEmail)
	if _, err := c.recall(app, all); err != nil {
		return nil, err
	}
	giveUpAt := time.Now().Add(ContactsWait)
	for _, l := range []lookUp{{field: mobilesField, contacts: byMobile}, {field: emailsField, contacts: byEmail}} {
		if err := firstMiss(all); err != nil {
			return nil, err
		}
		l.Contacts, l.app, l.corp, l.client, l.giveUpAt = c, app, settings.CorpID, client, giveUpAt
		if err := l.run(ctx); err != nil {
			return nil, err
		}
	}
	if err := firstMiss(all); err != nil {
		return nil, err
	}
	return usersOf(all), nil
}

// parseContacts leaves out repeats.
func parseContacts(kind contactKind, typed []string, secret string) (contacts []*contact, err error) {
	if len(typed) > MaxContacts {
		return nil, &card.FieldError{Field: kind.field, Problem: fmt.Sprintf("has %d entries, and the limit is %d; use a department or a tag", len(typed), MaxContacts)}
	}
	seen := map[string]bool{}
	for i, text := range typed {
		field := fmt.Sprintf("%s[%d]", kind.field, i)
		value, ok := kind.clean(text)
		if !ok {
			return nil, &card.FieldError{Field: field, Problem: "is not " + kind.form}
		}
		if !seen[value] {
			seen[value] = true
			digest := hmac.New(sha256.New, []byte(secret))
			digest.Write([]byte(value))
			contacts = append(contacts, &contact{field: field, value: value, Contact: store.Contact{Digest: digest.Sum(nil)[:digestBytes]}})
		}
	}
	return contacts, nil
}

// recall fills in what the store knows, and returns the directory's generation.
func (c *Contacts) recall(app string, contacts []*contact) (generation uint64, err error) {
	now := card.At(time.Now())
	err = c.view(func(tx *store.Tx) {
		d := tx.Directory(card.App.Named(app))
		generation = d.Generation()
		for _, one := range contacts {
			stored, ok := d.Contact(one.Digest)
			switch {
			case !ok || one.answered || one.missedOnce || now >= stored.At.Add(store.ContactsKept):
			case stored.User != "":
				one.Contact, one.answered = stored, now < stored.At.Add(hitLife)
			default:
				// Its owner may have joined since, or an administrator may have mended it.
				one.Contact, one.answered = stored, now < stored.At.Add(missLife) && stored.Generation >= generation
			}
		}
	})
	return generation, err
}

func firstMiss(contacts []*contact) error {
	for _, c := range contacts {
		if c.answered && c.User == "" {
			return &card.FieldError{Field: c.field, Problem: "belongs to nobody in the app's visible range (可见范围); once that is mended in WeCom, run `dibs directory sync`"}
		}
	}
	return nil
}

func usersOf(contacts []*contact) (users []string) {
	seen := map[string]bool{}
	for _, c := range contacts {
		if key := card.UserKey(c.User); !seen[key] {
			seen[key], users = true, append(users, c.User)
		}
	}
	return users
}
