package api

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"
	"sort"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

const (
	eventStream = "text/event-stream"
	// heartbeat keeps proxies from closing a quiet stream, and is how soon a
	// stream ends on a node that has lost touch with its cluster.
	heartbeat   = 5 * time.Second
	streamBatch = 500
)

func (s *Server) eventRoutes() {
	page := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[view.Page[view.Event]](), true, "")
	events := func(pattern, id, summary, start string) route {
		r := on(pattern, id, anyone(), summary)
		r.Description = "With `Accept: text/event-stream` the answer is a stream of server-sent events, each with an event as its data " +
			"and a cursor as its id. Any node resumes it from `Last-Event-ID` or `cursor`; with neither, it starts from `since`, or else " + start + "."
		r.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{
			"application/json": {Schema: page},
			eventStream:        {Schema: &huma.Schema{Type: huma.TypeString}},
		}}}
		r.gate = func(r *http.Request) *gate {
			if wantsStream(r.Header.Get("Accept")) {
				return s.streams
			}
			return s.requests
		}
		return r
	}
	handle(s, events("GET /v1/events", "list-events", "List or follow the events of all cards, oldest first", "at the present"),
		func(ctx context.Context, in *EventQuery) (*huma.StreamResponse, error) {
			return s.events(ctx, nil, *in)
		})
	handle(s, events("GET /v1/cards/{id}/events", "list-card-events", "List or follow one card's events, oldest first", "with the card's first event"),
		func(ctx context.Context, in *timelineInput) (*huma.StreamResponse, error) {
			return s.events(ctx, &in.CardPath, in.EventQuery)
		})
}

func wantsStream(accept string) bool { return strings.Contains(accept, eventStream) }

// EventQuery selects a page of events, or a stream.
type EventQuery struct {
	Since string `query:"since" example:"2026-01-02T03:04:05Z" doc:"Start with the first event at or after this time, unless there is a cursor."`
	Paging
	Accept      string `header:"Accept" hidden:"true"`
	LastEventID string `header:"Last-Event-ID" doc:"Takes the place of cursor."`
}

type timelineInput struct {
	CardPath
	EventQuery
}

// eventReader goes through the events that a caller may see.
type eventReader struct {
	server *Server
	caller caller
	card   card.ID // zero for all cards
	cursor string
}

// placedEvent is an event with the cursor that follows it.
type placedEvent struct {
	view.Event
	cursor string
}

// next reads on from the cursor, and moves it past all that was looked at.
func (r *eventReader) next(tx *store.Tx, limit int) (page view.Page[placedEvent], err error) {
	after, err := eventListing.number(tx, r.cursor)
	if err != nil {
		return page, err
	}
	events := tx.Events(after)
	if !r.card.IsZero() {
		events = tx.Timeline(r.card, after)
	}
	seq := func(e store.Event) uint64 { return e.Seq }
	page = fill(tx, eventListing, limit, numbered(events, seq), func(e store.Event) (placedEvent, bool) {
		c, ok := tx.Card(e.Card)
		if !ok || !r.caller.sees(c.Spec) {
			return placedEvent{}, false
		}
		event := view.EventOf(e, c.Spec)
		if e.Client == "" { // a client's actor is any text
			event.ActorName = r.server.nameIn(tx, c.Spec, e.Actor)
		}
		if e.Type == card.EventPressed {
			event.Chosen = c.Spec.Chosen(e.Key, e.Selections)
		}
		event.UserName, event.FromName = r.server.nameIn(tx, c.Spec, e.User), r.server.nameIn(tx, c.Spec, e.From)
		return placedEvent{event, eventCursor(tx, e.Seq)}, true
	})
	if !page.More {
		page.NextCursor = eventCursor(tx, tx.LastEvent())
	}
	r.cursor = page.NextCursor
	return page, nil
}

func eventCursor(tx *store.Tx, seq uint64) string {
	return eventListing.cursor(tx, strconv.FormatUint(seq, 10))
}

// lastEventBefore bisects the history, which is in order of time as far as the
// leaders' clocks agree.
func lastEventBefore(tx *store.Tx, t card.Time) uint64 {
	return uint64(sort.Search(int(tx.LastEvent()), func(seq int) bool {
		for next := range tx.Events(uint64(seq)) {
			return next.At >= t
		}
		return true
	}))
}

// events reads the first page before answering, so that a stream too can be
// refused with a status.
func (s *Server) events(ctx context.Context, path *CardPath, q EventQuery) (*huma.StreamResponse, error) {
	reader := &eventReader{server: s, caller: callerOf(ctx), cursor: cmp.Or(q.LastEventID, q.Cursor)}
	since, err := parseTime("query.since", q.Since)
	if err != nil {
		return nil, err
	}
	var first view.Page[placedEvent]
	err = s.read(ctx, func(tx *store.Tx) (err error) {
		if path != nil {
			c, err := path.find(ctx, tx)
			if err != nil {
				return err
			}
			reader.card = c.ID
		}
		switch {
		case reader.cursor != "":
		case since != 0:
			reader.cursor = eventCursor(tx, lastEventBefore(tx, since))
		case path == nil && wantsStream(q.Accept):
			reader.cursor = eventCursor(tx, tx.LastEvent())
		}
		first, err = reader.next(tx, q.Limit)
		return err
	})
	return &huma.StreamResponse{Body: func(hctx huma.Context) {
		if wantsStream(q.Accept) {
			s.stream(hctx, reader, first)
			return
		}
		hctx.SetHeader("Content-Type", "application/json")
		hctx.SetStatus(http.StatusOK)
		items := view.Map(first.Items, func(e placedEvent) view.Event { return e.Event })
		_ = encodeJSON(hctx.BodyWriter(), view.Page[view.Event]{Items: items, More: first.More, NextCursor: first.NextCursor})
	}}, err
}

// stream sends page and all that follows it. It ends, without a word, whenever
// it cannot go on: the client learns why when it asks again.
func (s *Server) stream(hctx huma.Context, reader *eventReader, page view.Page[placedEvent]) {
	request, w := humago.Unwrap(hctx)
	ctx, st := request.Context(), s.cluster.Store()
	w.Header().Set("Content-Type", eventStream)
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	hctx.SetStatus(http.StatusOK)

	var changed <-chan struct{}
	var beatAt time.Time
	for {
		if len(page.Items) > 0 || !time.Now().Before(beatAt) {
			if writeEvents(w, page) != nil {
				return
			}
			beatAt = time.Now().Add(heartbeat)
		}
		if changed != nil && !page.More {
			quiet, cancel := context.WithDeadline(ctx, beatAt)
			woken := s.await(quiet, changed)
			cancel()
			if !woken && s.cluster.Ready() != nil {
				return
			}
		}
		// A token that has been withdrawn must not go on listening.
		var known bool
		if reader.caller, known = s.setup.Load().identify(bearerToken(request)); !known || ctx.Err() != nil || s.isDraining() {
			return
		}
		changed = st.Changed()
		err := st.View(func(tx *store.Tx) (err error) {
			page, err = reader.next(tx, streamBatch)
			return err
		})
		if err != nil {
			return
		}
	}
}

// writeEvents ends with a bare id, which moves the client's place past events
// that it may not see, and serves as the heartbeat.
func writeEvents(w http.ResponseWriter, page view.Page[placedEvent]) error {
	var out bytes.Buffer
	last := ""
	for _, e := range page.Items {
		fmt.Fprintf(&out, "id: %s\ndata: ", e.cursor)
		if err := encodeJSON(&out, e.Event); err != nil {
			return err
		}
		out.WriteByte('\n')
		last = e.cursor
	}
	if last != page.NextCursor {
		fmt.Fprintf(&out, "id: %s\n\n", page.NextCursor)
	}
	if _, err := out.WriteTo(w); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}
