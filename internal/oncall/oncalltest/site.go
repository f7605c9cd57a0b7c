// Package oncalltest plays the API's and the leader's parts around a store on a real
// file, for tests of rotas that move the clock.
package oncalltest

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/oncall"
	"dibs/internal/rota"
	"dibs/store"
)

// Site is a store at the newest format, with a clock that the test moves.
type Site struct {
	*store.Store
	Now     card.Time
	Painter face.Painter
	t       testing.TB
}

// Open returns an empty site, whose cards are in English.
func Open(t testing.TB, now card.Time) *Site {
	s := &Site{t: t, Now: now, Painter: face.Painter{Language: face.English}}
	var err error
	s.Store, err = store.Open(filepath.Join(t.TempDir(), "dibs.db"))
	s.must(err)
	t.Cleanup(func() { s.must(s.Close()) })
	Do(s, store.RaiseFormat{To: store.Format})
	return s
}

func (s *Site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Commit implements store.Log.
func (s *Site) Commit(_ context.Context, command []byte) (store.Result, error) {
	s.must(store.Validate(command, s.Format()))
	results, err := s.Apply([]store.Entry{{Index: s.Position().Index + 1, Term: 1, Data: store.EncodeEntry(s.Now.Time(), [][]byte{command})}})
	s.must(err)
	return results[0][0], nil
}

// Do commits a command.
func Do[R any](s *Site, command store.Command[R]) R {
	s.t.Helper()
	result, err := store.Do(s.t.Context(), s, command)
	s.must(err)
	return result
}

// Accept commits a command that must not be refused.
func (s *Site) Accept(command store.Command[store.Reply]) store.Reply {
	s.t.Helper()
	reply := Do(s, command)
	if reply.Refusal != nil {
		s.t.Fatalf("%T was refused: %+v", command, reply.Refusal.Cause)
	}
	return reply
}

// Read looks at a rota.
func (s *Site) Read(name string, look func(*store.Tx, *oncall.Rota)) {
	s.t.Helper()
	s.must(s.View(func(tx *store.Tx) error {
		r, err := oncall.Get(tx, name, s.Now)
		if err == nil {
			look(tx, r)
		}
		return err
	}))
}

// Plan returns the command that would set a rota.
func (s *Site) Plan(name string, d rota.Definition) (command store.SetRota) {
	s.t.Helper()
	d, err := d.Clean()
	s.must(err)
	s.must(s.View(func(tx *store.Tx) error {
		r, err := oncall.Preview(tx, name, d, s.Now)
		if err == nil {
			command = r.Set()
		}
		return err
	}))
	return command
}

// Set makes or changes a rota.
func (s *Site) Set(name string, d rota.Definition) { s.Accept(s.Plan(name, d)) }

// PlanCalendar returns the command that would replace a year.
func (s *Site) PlanCalendar(year rota.Year) (command store.SetCalendar) {
	s.t.Helper()
	year, err := year.Clean()
	s.must(err)
	s.must(s.View(func(tx *store.Tx) (err error) {
		command, err = oncall.SetCalendar(tx, year, s.Now)
		return err
	}))
	return command
}

// SetCalendar replaces a year.
func (s *Site) SetCalendar(year rota.Year) { s.Accept(s.PlanCalendar(year)) }

// Override puts user on call.
func (s *Site) Override(name, user string, start, end card.Time) rota.Override {
	o := rota.Override{ID: card.NewID(s.Now.Time()), User: user, Start: start, End: end}
	return *s.Accept(store.AddOverride{Rota: name, Override: o}).Override
}

// Cover sends the card that asks for cover, unless the request is refused.
func (s *Site) Cover(name, user string, start, end card.Time) (create store.Create, err error) {
	s.Read(name, func(_ *store.Tx, r *oncall.Rota) { create, err = r.Cover(user, start, end, s.Painter, strings.ToUpper) })
	if err == nil {
		s.Accept(create)
	}
	return create, err
}

// Claim presses the claim button of a card of the app "ops".
func (s *Site) Claim(id card.ID, user string) card.Verdict {
	return Do(s, store.Press{Channel: "app:ops", Task: id.String(), User: user, CreateTime: s.Now.Time().Unix(), Key: "claim"}).Verdict
}

// Owed returns the command that a leader would now give a rota, or else when it would.
func (s *Site) Owed(name string) (command store.Command[store.Done], due card.Time) {
	s.Read(name, func(_ *store.Tx, r *oncall.Rota) { command, due = r.Upkeep(&s.Painter, strings.ToUpper) })
	return command, due
}

// Keep does all that a leader would, and returns when there is more to do.
func (s *Site) Keep(name string) card.Time {
	s.t.Helper()
	for range 3 { // a plan, a notice, and then nothing
		command, due := s.Owed(name)
		if command == nil {
			return due
		}
		Do(s, command)
	}
	s.t.Fatalf("the upkeep of %s does not come to an end", name)
	return 0
}
