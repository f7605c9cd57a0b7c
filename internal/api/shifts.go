package api

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"dibs/internal/card"
	"dibs/internal/oncall"
	"dibs/internal/rota"
	"dibs/internal/view"
	"dibs/store"
)

// Span selects the shifts to answer with.
type Span struct {
	Since string `query:"since" example:"2027-01-04T00:00:00+08:00" doc:"The shifts that end after this. Now, unless given."`
	Until string `query:"until" doc:"The shifts that start before this: at most 366 days later, and before 2100. Four weeks later, unless given."`
}

func (s Span) parse(now card.Time) (since, until card.Time, err error) {
	since, sinceErr := parseTime("query.since", s.Since)
	until, untilErr := parseTime("query.until", s.Until)
	since = cmp.Or(since, now)
	until = cmp.Or(until, since.Add(comingSpan))
	if err := cmp.Or(sinceErr, untilErr); err != nil {
		return 0, 0, err
	}
	if problem := rota.SpanProblem(since, until); problem != "" {
		return 0, 0, invalid("query.until", problem)
	}
	if until < since {
		return 0, 0, invalid("query.until", "is before since, which is now unless given")
	}
	return since, max(until, since+1), nil // A span of no length asks about that moment.
}

func showShifts(tx *store.Tx, r *oncall.Rota, shifts []rota.Shift) []view.Shift {
	directory, names := tx.Directory(r.Channel()), map[string]string{}
	name := func(user string) string {
		if _, met := names[user]; !met {
			m, _ := directory.Member(user)
			names[user] = cmp.Or(m.Name, user)
		}
		return names[user]
	}
	return view.Map(shifts, func(s rota.Shift) view.Shift {
		v := view.Shift{Start: s.Start.Time(), End: s.End.Time(), Users: s.Users}
		if names := view.Map(s.Users, name); !slices.Equal(names, s.Users) {
			v.Names = names
		}
		return v
	})
}

func (s *Server) shiftsRoute() route {
	r := on("GET /v1/rotas/{name}/shifts", "list-shifts", anyone(), "List every shift that overlaps a span, the fallback's too")
	r.Description = "A shift is given whole, unless it goes on for over a year beyond the span. With `Accept: text/calendar` the answer is iCalendar."
	r.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{
		"application/json": {Schema: s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[view.Shifts](), true, "")},
		view.ICalendarType: {Schema: &huma.Schema{Type: huma.TypeString}},
	}}}
	return r
}

type shiftsInput struct {
	RotaPath
	Span
	User   string `query:"user" maxLength:"256" doc:"Only this person's shifts."`
	Accept string `header:"Accept" hidden:"true"`
}

func (s *Server) listShifts(ctx context.Context, in *shiftsInput) (*huma.StreamResponse, error) {
	var list view.Shifts
	err := s.readRota(ctx, in.RotaPath, func(tx *store.Tx, r *oncall.Rota) error {
		since, until, err := in.parse(r.Now)
		if err != nil {
			return err
		}
		if in.User == "" {
			list.Items = showShifts(tx, r, r.Shifts(since, until))
		} else {
			list.Items = showShifts(tx, r, r.ShiftsOf(in.User, since, until))
		}
		list.Warnings = view.Map(r.CalendarWarnings(since, until), oncall.Warning.String)
		return nil
	})
	// Either write fails only if the client has gone.
	return &huma.StreamResponse{Body: func(hctx huma.Context) {
		if strings.Contains(in.Accept, view.ICalendarType) {
			hctx.SetHeader("Content-Type", view.ICalendarType+"; charset=utf-8")
			hctx.SetStatus(http.StatusOK)
			_ = view.WriteICalendar(hctx.BodyWriter(), in.Name, list.Items, time.Now())
			return
		}
		hctx.SetHeader("Content-Type", "application/json")
		hctx.SetStatus(http.StatusOK)
		_ = encodeJSON(hctx.BodyWriter(), list)
	}}, err
}

type stretchInput struct {
	RotaPath
	Keyed
	Body view.Stretch
}

// writeStretch commits the command that plan makes of a request for an override or for cover.
func (s *Server) writeStretch(ctx context.Context, in *stretchInput, once store.Once,
	plan func(tx *store.Tx, r *oncall.Rota, start, end card.Time) (store.Command[store.Reply], error),
) (store.Reply, error) {
	start, startErr := parseTime("body.start", in.Body.Start)
	end, endErr := parseTime("body.end", cmp.Or(in.Body.End, "none"))
	if err := cmp.Or(startErr, endErr); err != nil {
		return store.Reply{}, err
	}
	var command store.Command[store.Reply]
	err := s.readRota(ctx, in.RotaPath, func(tx *store.Tx, r *oncall.Rota) (err error) {
		command, err = plan(tx, r, start, end)
		return err
	})
	if err != nil {
		return s.firstReply(ctx, once, err)
	}
	return s.write(ctx, command)
}

func (s *Server) addOverride(ctx context.Context, in *stretchInput) (*body[view.Overridden], error) {
	once, err := in.once(ctx, "override", in.Name, in.Body)
	if err != nil {
		return nil, err
	}
	reply, err := s.writeStretch(ctx, in, once, func(_ *store.Tx, r *oncall.Rota, start, end card.Time) (store.Command[store.Reply], error) {
		// The leader's clock says when one that has started starts.
		_, err := rota.CheckStretch(in.Body.User, start, end, r.Now)
		o := rota.Override{ID: card.NewID(time.Now()), User: in.Body.User, Start: start, End: end}
		return store.AddOverride{Once: once, Rota: in.Name, Override: o}, err
	})
	if err != nil {
		return nil, err
	}
	added := view.Overridden{Override: view.OverrideOf(*reply.Override), Shifts: []view.Shift{}}
	s.logRota(ctx, "an override was added", in.Name, "id", added.ID, "user", added.User, "start", added.Start, "end", added.End)
	if after, err := s.getRota(ctx, &in.RotaPath); err == nil { // The override stands either way.
		added.Shifts = after.Body.Shifts
	}
	return answer(added, nil)
}

type overridePath struct {
	RotaPath
	ID string `path:"id" example:"ov_01JGZ3Q8M5X7T2V9B4N6K0R1WC"`
}

func (s *Server) deleteOverride(ctx context.Context, in *overridePath) (*body[view.Rota], error) {
	err := s.writeFresh(ctx, func(tx *store.Tx, once store.Once) (store.Command[store.Reply], error) {
		_, err := in.find(ctx, tx)
		return store.DeleteOverride{Once: once, Rota: in.Name, ID: rota.OverrideID(in.ID)}, err
	})
	if err != nil {
		return nil, err
	}
	s.logRota(ctx, "an override was deleted", in.Name, "id", in.ID)
	return s.getRota(ctx, &in.RotaPath)
}

func (s *Server) askForCover(ctx context.Context, in *stretchInput) (*createOutput, error) {
	c := callerOf(ctx)
	once, err := in.onceIfKeyed(ctx, "cover", in.Name, in.Body)
	if err != nil {
		return nil, err
	}
	// The card's title keeps the name that it is made with, so that is worth a wait.
	var channel card.Destination
	if s.readRota(ctx, in.RotaPath, func(_ *store.Tx, r *oncall.Rota) error {
		channel = r.Channel()
		return card.CheckUser("user", in.Body.User)
	}) == nil {
		s.node.Namer(channel).Await(ctx, []string{in.Body.User})
	}
	reply, err := s.writeStretch(ctx, in, once, func(tx *store.Tx, r *oncall.Rota, start, end card.Time) (store.Command[store.Reply], error) {
		if !c.setup.configured(r.Channel()) {
			return nil, huma.Error409Conflict("the rota's app, " + r.App + ", is no longer in the config; give the rota another")
		}
		create, err := r.Cover(in.Body.User, start, end, c.setup.Painter, func(user string) string { return s.node.Namer(r.Channel()).NameIn(tx, user) })
		create.Once, create.Spec.Client, create.MaxBacklog = once, c.name, c.setup.MaxBacklog
		return create, err
	})
	if err != nil {
		return nil, err
	}
	created := s.detailOf(reply.Card)
	return &createOutput{Location: "/v1/cards/" + created.ID, Body: created}, nil
}
