package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"dibs/internal/card"
	"dibs/internal/oncall"
	"dibs/internal/rota"
	"dibs/internal/view"
	"dibs/store"
)

// comingSpan is how far ahead shifts are shown, unless a request says otherwise.
const comingSpan = 28 * 24 * time.Hour

func (s *Server) rotaRoutes() {
	created := func(r route) route {
		r.DefaultStatus = http.StatusCreated
		return r
	}
	handle(s, on("GET /v1/rotas", "list-rotas", anyone(), "List the rotas, with who is on call"), s.listRotas)
	handle(s, on("GET /v1/rotas/{name}", "get-rota", anyone(), "Read a rota, with its overrides and coming shifts"), s.getRota)
	handle(s, on("PUT /v1/rotas/{name}", "set-rota", admins(), "Make or change a rota, from now on"), s.setRota)
	handle(s, on("DELETE /v1/rotas/{name}", "delete-rota", admins(), "Delete a rota that no unfinished card and no config names"), s.deleteRota)
	handle(s, s.shiftsRoute(), s.listShifts)
	handle(s, created(on("POST /v1/rotas/{name}/overrides", "add-override", admins(), "Put somebody on call for a time")), s.addOverride)
	handle(s, on("DELETE /v1/rotas/{name}/overrides/{id}", "delete-override", admins(), "Take back what is left of an override"), s.deleteOverride)
	handle(s, created(on("POST /v1/rotas/{name}/cover", "ask-for-cover", admins(), "Ask the rota's other people to take somebody's shifts")), s.askForCover)
	handle(s, on("GET /v1/calendar/{year}", "get-calendar", anyone(), "Read a year's days off and make-up working days"), s.getCalendar)
	handle(s, on("PUT /v1/calendar/{year}", "set-calendar", owners(), "Replace a year with a holiday-cn file"), s.setCalendar)
}

func now() card.Time { return card.At(time.Now()) }

// RotaPath names a rota.
type RotaPath struct {
	Name string `path:"name" example:"ops"`
}

// find answers alike for a rota that is not there and one outside the caller's scope.
func (p RotaPath) find(ctx context.Context, tx *store.Tx) (*oncall.Rota, error) {
	if tx.Format() < 2 {
		return nil, store.ErrFormat
	}
	r, err := oncall.Get(tx, p.Name, now())
	if errors.Is(err, oncall.ErrNoSuchRota) || err == nil && !callerOf(ctx).mayUse(r.Channel()) {
		return nil, huma.Error404NotFound(fmt.Sprintf("there is no rota %.64q that this client may see; `dibs rota` lists them", p.Name))
	}
	return r, err
}

// readRota is read for one rota.
func (s *Server) readRota(ctx context.Context, p RotaPath, look func(*store.Tx, *oncall.Rota) error) error {
	return s.read(ctx, func(tx *store.Tx) error {
		r, err := p.find(ctx, tx)
		if err != nil {
			return err
		}
		return look(tx, r)
	})
}

// showRota gives a rota with its shifts from since to until.
func showRota(tx *store.Tx, r *oncall.Rota, since, until card.Time) view.Rota {
	v := view.RotaOf(r.Name, r.Definition)
	v.Overrides, v.Shifts = view.Map(r.Overrides, view.OverrideOf), showShifts(tx, r, r.Shifts(since, until))
	v.Warnings = view.Map(slices.Concat(r.PeopleWarnings(), r.CalendarWarnings(since, until)), oncall.Warning.String)
	return v
}

func showComing(tx *store.Tx, r *oncall.Rota) view.Rota {
	return showRota(tx, r, r.Now, r.Now.Add(comingSpan))
}

func (s *Server) listRotas(ctx context.Context, _ *struct{}) (*body[view.Rotas], error) {
	list := view.Rotas{Items: []view.Rota{}}
	err := s.read(ctx, func(tx *store.Tx) error {
		all, err := oncall.All(tx, now())
		for _, r := range all {
			if callerOf(ctx).mayUse(r.Channel()) {
				list.Items = append(list.Items, showRota(tx, r, r.Now, r.Shifts(r.Now, r.Now+1)[0].End+1))
			}
		}
		return err
	})
	return answer(list, err)
}

func (s *Server) getRota(ctx context.Context, in *RotaPath) (*body[view.Rota], error) {
	var shown view.Rota
	err := s.readRota(ctx, *in, func(tx *store.Tx, r *oncall.Rota) error {
		shown = showComing(tx, r)
		return nil
	})
	return answer(shown, err)
}

// writeFresh commits the command that plan works out, and starts again if the rotas
// changed in between.
func (s *Server) writeFresh(ctx context.Context, plan func(*store.Tx, store.Once) (store.Command[store.Reply], error)) error {
	once, err := Keyed{}.once(ctx)
	for giveUp := time.Now().Add(patience); err == nil; {
		var command store.Command[store.Reply]
		err = s.read(ctx, func(tx *store.Tx) (err error) {
			if tx.Format() < 2 {
				return store.ErrFormat
			}
			command, err = plan(tx, once)
			return err
		})
		if err != nil || command == nil {
			break
		}
		var reply store.Reply
		if reply, err = s.write(ctx, command); reply.Refusal == nil || reply.Refusal.Kind != store.Busy || time.Now().After(giveUp) {
			break
		}
		err = nil
	}
	return err
}

type setRotaInput struct {
	RotaPath
	DryRun bool `query:"dry_run" doc:"Change nothing, and answer as if it were changed."`
	Span
	Body view.Rota
}

func (s *Server) setRota(ctx context.Context, in *setRotaInput) (*body[view.Rota], error) {
	c := callerOf(ctx)
	if !oncall.ValidName(in.Name) {
		return nil, invalid("path.name", "must be up to 63 letters, digits, '-' and '_'")
	}
	in.Body.TimeZone = cmp.Or(in.Body.TimeZone, c.setup.Painter.Zone.String())
	definition, err := in.Body.Definition()
	if err = cmp.Or(c.checkUse(card.App.Named(in.Body.App)), err); err != nil {
		return nil, err
	}
	var shown view.Rota
	err = s.writeFresh(ctx, func(tx *store.Tx, once store.Once) (store.Command[store.Reply], error) {
		if err := c.mayReplace(tx, in.Name, definition); err != nil {
			return nil, err
		}
		r, err := oncall.Preview(tx, in.Name, definition, now())
		if err != nil {
			return nil, err
		}
		since, until, err := in.parse(r.Now)
		if err != nil {
			return nil, err
		}
		if shown = showRota(tx, r, since, until); in.DryRun {
			return nil, nil
		}
		command := r.Set()
		command.Once = once
		return command, nil
	})
	if err == nil && !in.DryRun {
		s.logRota(ctx, "a rota was set", in.Name)
	}
	return answer(shown, err)
}

// mayReplace guards a rota that exists against a client of another app, and its
// users against ids of another company.
func (c caller) mayReplace(tx *store.Tx, name string, next rota.Definition) error {
	old, exists := tx.Rotas().Get(name)
	if !exists {
		return nil
	}
	app := card.App.Named(old.Definition.App)
	_, used := tx.Rotas().UsedBy(name)
	switch {
	case !c.mayUse(app):
		return huma.Error403Forbidden(fmt.Sprintf("rota %s belongs to an app that client %s may not use; choose another name", name, c.name))
	case c.setup.differInCompany(app, card.App.Named(next.App)) && (used || c.setup.sourceNaming(name) != ""):
		return huma.Error409Conflict("the rota cannot move to an app with another corp_id while a card or the config names it; make a new rota")
	}
	return nil
}

// logRota is the only record of who changed a rota.
func (s *Server) logRota(ctx context.Context, what, name string, more ...any) {
	s.log.Info(what, append([]any{"rota", name, "client", callerOf(ctx).name}, more...)...)
}

func (s *Server) deleteRota(ctx context.Context, in *RotaPath) (*body[view.Rota], error) {
	var shown view.Rota
	err := s.writeFresh(ctx, func(tx *store.Tx, once store.Once) (store.Command[store.Reply], error) {
		r, err := in.find(ctx, tx)
		if err != nil {
			return nil, err
		}
		if source := callerOf(ctx).setup.sourceNaming(in.Name); source != "" {
			return nil, huma.Error409Conflict(fmt.Sprintf("[alerts.%s] in the config names this rota; change that on every node, and reload, first", source))
		}
		shown = view.RotaOf(r.Name, r.Definition)
		return store.DeleteRota{Once: once, Rota: in.Name}, nil
	})
	if err == nil {
		s.logRota(ctx, "a rota was deleted", in.Name)
	}
	return answer(shown, err)
}

// YearPath names a year of the calendar.
type YearPath struct {
	Year int `path:"year" minimum:"1970" maximum:"2099" example:"2027"`
}

func showYear(year rota.Year) view.Year {
	shown := view.YearOf(year)
	if len(year.Days) == 0 {
		shown.Warnings = []string{oncall.MissingYear(year.Year).String()}
	}
	return shown
}

func (s *Server) getCalendar(ctx context.Context, in *YearPath) (*body[view.Year], error) {
	var year rota.Year
	err := s.read(ctx, func(tx *store.Tx) error {
		year, _ = tx.Rotas().Calendar().Year(in.Year)
		return nil
	})
	return answer(showYear(year), err)
}

type setCalendarInput struct {
	YearPath
	Body view.Year
}

func (s *Server) setCalendar(ctx context.Context, in *setCalendarInput) (*body[view.Year], error) {
	year, err := in.Body.Stored(in.Year)
	if err != nil {
		return nil, err
	}
	err = s.writeFresh(ctx, func(tx *store.Tx, once store.Once) (store.Command[store.Reply], error) {
		command, err := oncall.SetCalendar(tx, year, now())
		command.Once = once
		return command, err
	})
	if err == nil {
		s.log.Info("a year of the calendar was set", "year", year.Year, "days", len(year.Days), "client", callerOf(ctx).name)
	}
	return answer(showYear(year), err)
}
