package api

import (
	"context"
	"fmt"
	"slices"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

// WeCom gives one name a call, so a page that waits for them must be short.
const namedPage = 100

type peopleInput struct {
	CardPath
	Status   card.Standing `query:"status" enum:"answered,pending,unreachable,excused"`
	Option   string        `query:"option" maxLength:"256" doc:"Only those who chose this option, given by its id or its text."`
	Question string        `query:"question" maxLength:"4096" doc:"The key or the title of the option's question. It is needed only if there are several."`
	Names    bool          `query:"names" doc:"Wait up to 3 s for the names that this node has not looked up yet. Without a directory, a page then holds at most 100 people."`
	Paging
}

func (s *Server) listPeople(ctx context.Context, in *peopleInput) (*body[view.People], error) {
	var c card.Card
	var page view.People
	err := s.read(ctx, func(tx *store.Tx) (err error) {
		if c, err = in.find(ctx, tx); err != nil {
			return err
		}
		after, err := peopleListing.place(tx, in.Cursor)
		if err != nil {
			return err
		}
		chose, err := in.choice(c.Spec)
		if err != nil {
			return err
		}
		directory := tx.Directory(c.Spec.Channel)
		if in.Names && !directory.Read() {
			in.Limit = min(in.Limit, namedPage)
		}
		if after == "" {
			page.Counts = countPeople(tx, c)
		}
		if !tx.KnowsEverybody(c.ID) {
			page.Warning = unlistedWarning(c.Spec)
		}
		page.Page = fill(tx, peopleListing, in.Limit, tx.People(c.ID, after), func(p card.Person) (view.Person, bool) {
			person := view.PersonOf(p, c)
			wanted := (in.Status == "" || person.Status == in.Status) && (chose == nil || person.Status == card.HasAnswered && chose(p))
			if wanted {
				describe(directory, &person, p.Named || p.Answer != nil)
			}
			return person, wanted
		})
		return nil
	})
	if err != nil {
		return nil, err
	}
	if in.Names {
		s.node.Namer(c.Spec.Channel).Await(ctx, view.Map(page.Items, func(p view.Person) string { return p.User }))
	}
	for i, p := range page.Items {
		page.Items[i].Name = s.nameOf(c.Spec, p.User)
	}
	return answer(page, nil)
}

// choice returns the test for the filter by option, or nil if there is none.
func (in *peopleInput) choice(spec *card.Spec) (func(card.Person) bool, error) {
	switch {
	case in.Option == "" && in.Question == "":
		return nil, nil
	case len(spec.Questions) == 0:
		return nil, invalid("query.option", "cannot be used on this card, which has no options")
	}
	keys := view.Map(spec.Questions, func(q card.Question) string { return q.Key })
	asked := indexOf(in.Question, keys, view.Map(spec.Questions, func(q card.Question) string { return q.Title }))
	if in.Question == "" && len(keys) == 1 {
		asked = 0
	}
	if asked < 0 {
		return nil, invalid("query.question", fmt.Sprintf("must be one of the card's: %q", keys))
	}
	options := spec.Questions[asked].Options
	ids := view.Map(options, func(o card.Option) string { return o.ID })
	chosen := indexOf(in.Option, ids, view.Map(options, func(o card.Option) string { return o.Text }))
	if chosen < 0 {
		return nil, invalid("query.option", fmt.Sprintf("must be one of the question's: %q", ids))
	}
	return func(p card.Person) bool { return p.Chose(keys[asked], ids[chosen]) }, nil
}

// indexOf looks for something by its id, and then by its text.
func indexOf(wanted string, ids, texts []string) int {
	if i := slices.Index(ids, wanted); i >= 0 || wanted == "" {
		return i
	}
	return slices.Index(texts, wanted)
}

func countPeople(tx *store.Tx, c card.Card) *view.PeopleCounts {
	counts := &view.PeopleCounts{}
	for _, p := range tx.People(c.ID, "") {
		counts.Add(c.Standing(p))
	}
	return counts
}

func unlistedWarning(spec *card.Spec) string {
	const unknown = ", so those who have not answered are unknown, and are not listed"
	if spec.InChat() {
		return "a bot is not told who is in a chat" + unknown
	}
	return "the card went to a group whose members were not in the app's directory then" + unknown + "; see `dibs doctor`"
}

// describe adds what the directory has. A roster keeps no id as it is spelled.
func describe(directory store.Directory, p *view.Person, spelled bool) {
	m, ok := directory.Member(p.User)
	if ok && !spelled {
		p.User = m.ID
	}
	for _, id := range m.Departments {
		if department, ok := directory.Department(id); ok {
			p.Departments = append(p.Departments, department.Name)
		}
	}
}
