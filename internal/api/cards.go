package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/view"
	"dibs/store"
)

func (s *Server) cardRoutes() {
	create := on("POST /v1/cards", "create-card", senders(), "Make a card and send it")
	create.DefaultStatus = http.StatusCreated
	handle(s, create, s.createCard)

	get := on("GET /v1/cards/{id}", "get-card", anyone(), "Read a card, or wait for its end")
	get.gate = func(r *http.Request) *gate {
		if r.URL.Query().Has("wait") {
			return s.waits
		}
		return s.requests
	}
	handle(s, get, s.getCard)

	handle(s, on("GET /v1/cards", "list-cards", anyone(), "List cards, newest first"), s.listCards)
	handle(s, on("GET /v1/cards/{id}/people", "list-people", anyone(), "List who has and has not answered"), s.listPeople)
	handle(s, on("GET /v1/cards/{id}/face", "get-face", anyone(), "Draw a card as WeCom's template_card JSON, with its text uncut"), s.getFace)
}

// CardPath names a card.
type CardPath struct {
	ID string `path:"id" example:"dibs_01JGZ3Q8M5X7T2V9B4N6K0R1WC"`
}

// find answers alike for a card that is not there and one that is not the caller's.
func (p CardPath) find(ctx context.Context, tx *store.Tx) (card.Card, error) {
	if id, ok := card.ParseID(p.ID); ok {
		if c, ok := tx.Card(id); ok && callerOf(ctx).sees(c.Spec) {
			return c, nil
		}
	}
	return card.Card{}, huma.Error404NotFound(fmt.Sprintf("there is no card %.40q that this client may see", p.ID))
}

type createInput struct {
	Keyed
	Body view.NewCard
}

type createOutput struct {
	Location string `header:"Location"`
	Body     view.Detail
}

func (s *Server) createCard(ctx context.Context, in *createInput) (*createOutput, error) {
	c := callerOf(ctx)
	spec, err := c.prepare(in.Body)
	if err != nil {
		return nil, err
	}
	once, err := in.once(ctx, "create", in.Body)
	if err != nil {
		return nil, err
	}
	if in.Key == "" {
		once = store.Once{} // the id is enough
	}
	reply, err := s.write(ctx, store.Create{
		Once: once, ID: card.NewID(time.Now()), Spec: spec, To: card.Audience(in.Body.To), MaxBacklog: c.setup.MaxBacklog,
	})
	if err != nil {
		return nil, err
	}
	created := view.DetailOf(reply.Card)
	return &createOutput{Location: "/v1/cards/" + created.ID, Body: created}, nil
}

// prepare checks a request against the rules, the settings and the caller's scope.
func (c caller) prepare(request view.NewCard) (card.Spec, error) {
	spec, err := request.Spec()
	if err != nil {
		return spec, err
	}
	spec.Client, spec.Hears = c.name, c.setup.Backends[spec.Backend]
	if err := c.checkUse(spec.Channel); err != nil {
		return spec, err
	}
	if spec.Backend != "" {
		if err := c.checkUse(card.Backend.Named(spec.Backend)); err != nil {
			return spec, err
		}
	}
	if request.HasTemplate() {
		if err := face.Import(request.TemplateCard, &spec); err != nil {
			return spec, err
		}
	}
	err = spec.Prepare(card.Audience(request.To))
	return spec, err
}

func (c caller) checkUse(d card.Destination) error {
	kind := d.Kind()
	if !c.setup.configured(d) {
		usable := cmp.Or(strings.Join(c.usable(kind), ", "), "none")
		return invalid("body."+string(kind), fmt.Sprintf("%.64q is not a section [%ss.NAME] of the config; this client may use: %s", d.Name(), kind, usable))
	}
	if !c.mayUse(d) {
		return c.outOfScope(string(kind)+"s", d.Name())
	}
	return nil
}

func (c caller) outOfScope(list, name string) error {
	return huma.Error403Forbidden(fmt.Sprintf("client %s may not use %q; add it to %s in [clients.%s]", c.name, name, list, c.name))
}

type getInput struct {
	CardPath
	Wait view.Duration `query:"wait" example:"30s" doc:"Hold the answer until the card ends, for at most this long (up to 5m). Either way the answer is the card."`
}

func (s *Server) getCard(ctx context.Context, in *getInput) (*body[view.Detail], error) {
	wait, err := in.Wait.Parse()
	if err != nil || wait > MaxWait {
		return nil, invalid("query.wait", `must be a duration of at most 5m, such as "30s"; ask again to wait longer`)
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()

	var detail *store.Detail
	look := func(tx *store.Tx) error {
		c, err := in.find(ctx, tx)
		if err == nil && (c.State.Ended() || waiting.Err() != nil) {
			detail = tx.Detail(c.ID)
		}
		return err
	}
	st := s.cluster.Store()
	changed := st.Changed()
	for err = s.read(ctx, look); err == nil && detail == nil; err = st.View(look) {
		if !s.await(waiting, changed) {
			cancel()
		}
		changed = st.Changed()
	}
	if err != nil {
		return nil, err
	}
	return answer(view.DetailOf(detail), nil)
}

type listInput struct {
	Ref   string     `query:"ref" maxLength:"256"`
	User  string     `query:"user" maxLength:"256" doc:"Cards that name this person, or that they answered."`
	State card.State `query:"state" enum:"open,processing,held,completed,expired,cancelled,failed"`
	Since string     `query:"since" example:"2026-01-02T03:04:05Z" doc:"Cards made at or after this time."`
	Until string     `query:"until" doc:"Cards made before this time."`
	Paging
}

func (s *Server) listCards(ctx context.Context, in *listInput) (*body[view.Page[view.Detail]], error) {
	c := callerOf(ctx)
	filter := store.Filter{Ref: in.Ref, User: in.User, State: in.State}
	if c.Role == RoleSend {
		filter.Client = c.name
	}
	var err error
	if filter.Since, err = parseTime("query.since", in.Since); err != nil {
		return nil, err
	}
	if filter.Until, err = parseTime("query.until", in.Until); err != nil {
		return nil, err
	}
	page := view.Page[view.Detail]{Items: []view.Detail{}}
	err = s.read(ctx, func(tx *store.Tx) error {
		place, err := cardListing.place(tx, in.Cursor)
		if err != nil {
			return err
		}
		before, ok := card.ParseID(place)
		if !ok && place != "" {
			return badCursor()
		}
		ids, next := tx.Cards(filter, before, in.Limit)
		for _, id := range ids {
			if d := tx.Detail(id); c.sees(d.Card.Spec) {
				page.Items = append(page.Items, view.DetailOf(d))
			}
		}
		if page.More = !next.IsZero(); page.More {
			page.NextCursor = cardListing.cursor(tx, next.String())
		}
		return nil
	})
	return answer(page, err)
}

func parseTime(location, text string) (card.Time, error) {
	if text == "" {
		return 0, nil
	}
	// A bare + in a query, as in +08:00, arrives as a space.
	t, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+"))
	if err != nil {
		return 0, invalid(location, "must be a time such as 2026-01-02T15:04:05+08:00")
	}
	return max(card.At(t), 1), nil
}

type peopleInput struct {
	CardPath
	Status card.Standing `query:"status" enum:"answered,pending,unreachable"`
	Paging
}

func (s *Server) listPeople(ctx context.Context, in *peopleInput) (*body[view.Page[view.Person]], error) {
	var page view.Page[view.Person]
	err := s.read(ctx, func(tx *store.Tx) error {
		c, err := in.find(ctx, tx)
		if err != nil {
			return err
		}
		after, err := peopleListing.place(tx, in.Cursor)
		if err != nil {
			return err
		}
		page = fill(tx, peopleListing, in.Limit, tx.People(c.ID, after), func(p card.Person) (view.Person, bool) {
			person := view.PersonOf(p, c.Round)
			return person, in.Status == "" || person.Status == in.Status
		})
		return nil
	})
	return answer(page, err)
}

func (s *Server) getFace(ctx context.Context, in *CardPath) (*body[json.RawMessage], error) {
	var c card.Card
	err := s.read(ctx, func(tx *store.Tx) (err error) {
		c, err = in.find(ctx, tx)
		return err
	})
	if err != nil {
		return nil, err
	}
	names := func(user string) string { return s.node.UserName(c.Spec.Channel, user) }
	return answer[json.RawMessage](json.Marshal(callerOf(ctx).setup.Painter.Face(c, names)))
}
