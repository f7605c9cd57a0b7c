package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/view"
	"dibs/store"
	"dibs/store/queue"
)

// cardHandlers serves the routes that make, read and change a card.
type cardHandlers struct{ *Server }

func (s *Server) cardRoutes() {
	h := cardHandlers{s}
	create := on("POST /v1/cards", "create-card", senders(), "Make a card and send it")
	create.DefaultStatus = http.StatusCreated
	handle(s, create, h.createCard)

	get := on("GET /v1/cards/{id}", "get-card", anyone(), "Read a card, or wait for its end")
	get.gate = func(r *http.Request) *gate {
		if r.URL.Query().Has("wait") {
			return s.waits
		}
		return s.requests
	}
	handle(s, get, h.getCard)

	handle(s, on("GET /v1/cards", "list-cards", anyone(), "List cards, newest first"), s.listCards)
	handle(s, on("GET /v1/cards/{id}/people", "list-people", anyone(), "List who has and has not answered"), s.listPeople)
	handle(s, on("GET /v1/cards/{id}/why", "explain-card", anyone(), "Say how things stand for one person on a card, and why"), s.explainCard)
	handle(s, on("POST /v1/cards/preview", "preview-card", senders(), "Check and draw a card without making it"), s.previewCard)
	handle(s, on("GET /v1/cards/{id}/face", "get-face", anyone(), "Draw a card as WeCom's template_card JSON, with its text uncut"), h.getFace)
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

func (h cardHandlers) createCard(ctx context.Context, in *createInput) (*createOutput, error) {
	once, err := in.onceIfKeyed(ctx, "create", in.Body)
	if err != nil {
		return nil, err
	}
	var reply store.Reply
	create, err := h.prepareCard(ctx, in.Body)
	if create.Once = once; err != nil {
		reply, err = h.firstReply(ctx, once, err)
	} else {
		reply, err = h.write(ctx, create)
	}
	if err != nil {
		return nil, err
	}
	created := h.detailOf(reply.Card)
	return &createOutput{Location: "/v1/cards/" + created.ID, Body: created}, nil
}

func (s *Server) prepareCard(ctx context.Context, request view.NewCard) (create store.Create, err error) {
	c := callerOf(ctx)
	// Nothing is looked up for a request that is plainly wrong, or out of scope.
	if _, err := request.Spec(); err != nil {
		return create, err
	}
	if err := c.checkUse(request.Channel()); err != nil {
		return create, err
	}
	if err := s.lookUpAll(ctx, request.Channel(), &request); err != nil {
		return create, err
	}
	spec, err := c.prepare(request)
	return store.Create{ID: card.NewID(time.Now()), Spec: spec, To: request.To.Stored(), MaxBacklog: c.setup.MaxBacklog}, err
}

func blindBot(bot card.Destination) string {
	return fmt.Sprintf("since a bot may be told only encrypted user ids; set app in [bots.%s]", bot.Name())
}

// prepare checks a request against the rules, the settings and the caller's scope.
func (c caller) prepare(request view.NewCard) (card.Spec, error) {
	spec, err := request.Spec()
	if err != nil {
		return spec, err
	}
	spec.Client, spec.Hears = c.name, c.setup.Backends[spec.Backend]
	if spec.Requester != "" && spec.InChat() && c.setup.BotApps[spec.Channel.Name()] == "" {
		return spec, invalid("body.requester", "could approve their own request, "+blindBot(spec.Channel))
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
	err = spec.Prepare(request.To.Stored())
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

func (h cardHandlers) getCard(ctx context.Context, in *getInput) (*body[view.Detail], error) {
	wait, err := in.Wait.Parse()
	if err != nil || wait > MaxWait {
		return nil, invalid("query.wait", `must be a duration of at most 5m, such as "30s"; ask again to wait longer`)
	}
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()

	var detail *store.Detail
	var to view.Audience
	var waits *view.Wait
	look := func(tx *store.Tx) error {
		c, err := in.find(ctx, tx)
		if late := waiting.Err() != nil; err == nil && (c.State.Ended() || late) {
			if d := tx.Detail(c.ID); late || view.DetailOf(d).Over() {
				detail, to, waits = d, view.AudienceOf(tx.Audience(c.ID)), sendWaitsFor(tx, d)
			}
		}
		return err
	}
	st := h.cluster.Store()
	changed := st.Changed()
	for err = h.read(ctx, look); err == nil && detail == nil; err = st.View(look) {
		if !h.await(waiting, changed) {
			cancel()
		}
		changed = st.Changed()
	}
	if err != nil {
		return nil, err
	}
	h.refineWaits(ctx, detail.Card.Spec.Channel, map[uint64]*view.Wait{detail.Delivery.Job: waits})
	shown := h.detailOf(detail)
	shown.To, shown.Delivery.Waiting = &to, waits
	return answer(shown, nil)
}

func sendWaitsFor(tx *store.Tx, d *store.Detail) *view.Wait {
	if h := tx.Queue.Header(queue.Ref{Destination: d.Card.Spec.Channel, ID: d.Delivery.Job}); h != nil {
		return view.WaitOf(tx, h, time.Now())
	}
	return nil
}

func (h cardHandlers) getFace(ctx context.Context, in *CardPath) (*body[json.RawMessage], error) {
	var c card.Card
	err := h.read(ctx, func(tx *store.Tx) (err error) {
		c, err = in.find(ctx, tx)
		return err
	})
	if err != nil {
		return nil, err
	}
	names := h.node.Namer(c.Spec.Channel).Name
	return answer[json.RawMessage](json.Marshal(callerOf(ctx).setup.Painter.Face(c, names)))
}

func (s *Server) detailOf(d *store.Detail) view.Detail {
	v := view.DetailOf(d)
	names := view.Map(v.Winners, func(user string) string { return cmp.Or(s.nameOf(d.Card.Spec, user), user) })
	if !slices.Equal(names, v.Winners) {
		v.WinnerNames = names
	}
	return v
}
