package page

import (
	"cmp"
	"slices"
	"strings"

	"dibs/internal/card"
	"dibs/internal/wecom"
	"dibs/store"
)

const (
	maxFound = 10
	maxQuery = 128
)

// search finds somebody to hand a card over to, or to cosign it.
type search struct {
	Query  string
	Cosign bool
	// ByID is set if the app has no directory, so that only a whole user id finds anybody.
	ByID  bool
	Found []colleague
	More  bool
	Token string
}

type colleague struct{ ID, Name, Department string }

// search returns nil for a visitor who may give no orders.
func (v *visit) search(tx *store.Tx, c card.Card, orders []card.Verb) (*search, error) {
	if len(orders) == 0 {
		return nil, nil
	}
	directory, query := tx.Directory(v.channel), strings.TrimSpace(v.r.URL.Query().Get("q"))
	s := &search{Query: strings.ToValidUTF8(query[:min(len(query), maxQuery)], ""), Cosign: slices.Contains(orders, card.Cosign), ByID: !directory.Read()}
	if s.Query == "" {
		return s, nil
	}
	if err := v.spendEffort(); err != nil {
		return nil, err
	}
	add := func(m store.Member) {
		if !m.Active || !v.mayChoose(c, m.ID) || slices.ContainsFunc(s.Found, func(f colleague) bool { return f.ID == m.ID }) {
			return
		}
		if s.More = len(s.Found) == maxFound; !s.More {
			home, _ := directory.Department(cmp.Or(m.Departments...))
			s.Found = append(s.Found, colleague{m.ID, cmp.Or(m.Name, m.ID), home.Name})
		}
	}
	// A whole id comes first, or longer ones could crowd it out.
	if m, ok := directory.Member(s.Query); ok {
		add(m)
	}
	wanted := strings.ToLower(s.Query)
	for m := range directory.Members("") {
		if strings.Contains(strings.ToLower(m.ID), wanted) || strings.Contains(strings.ToLower(m.Name), wanted) {
			if add(m); s.More {
				break
			}
		}
	}
	return s, nil
}

func (v *visit) mayChoose(c card.Card, user string) bool {
	return !card.SameUser(user, v.user) && !card.SameUser(user, c.Spec.Requester)
}

// finishSearch does the part that may call WeCom, and so must hold no transaction.
func (v *visit) finishSearch(s *search, c card.Card) error {
	if s.ByID && card.CheckUser("", s.Query) == nil && v.mayChoose(c, s.Query) {
		switch m, err := v.client.Visitor(v.ctx, s.Query); {
		case err == nil:
			s.Found = []colleague{{ID: m.ID, Name: cmp.Or(m.Name, m.ID)}}
		case wecom.ClassOf(err) != wecom.NotFound:
			return err
		}
	}
	var offers []offer
	for _, found := range s.Found {
		if offers = append(offers, offer{string(card.Assign), found.ID}); s.Cosign {
			offers = append(offers, offer{string(card.Cosign), found.ID})
		}
	}
	s.Token = v.token(cardPath(c.ID), c.Round, offers)
	return nil
}
