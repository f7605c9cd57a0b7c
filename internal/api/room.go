package api

import (
	"context"
	"errors"
	"time"

	"dibs/internal/view"
	"dibs/store"
)

// purgeTime is how long one request purges, which leaves it well within a proxy's patience.
const purgeTime = 10 * time.Second

// checkRoom refuses a command that would make a card while the disks are below their reserve.
func (s *Server) checkRoom(command store.Command[store.Reply]) error {
	var makesCard bool
	switch c := command.(type) {
	case store.Create:
		makesCard = true
	case store.ReportSeries:
		makesCard = c.Create != nil
	case store.ReportAlerts:
		makesCard = c.Report.Look != nil
	}
	if !makesCard {
		return nil
	}
	if err := s.cluster.Room(); err != nil {
		return unavailable(retryLater, err.Error()+"; free some space, as with `dibs purge --older-than 90d`")
	}
	return nil
}

func (s *Server) purge(ctx context.Context, in *body[view.Purge]) (*body[view.Purged], error) {
	age, err := in.Body.OlderThan.Parse()
	if err != nil || age < time.Second {
		return nil, invalid("body.older_than", `must be a duration of at least 1s, such as "90d"`)
	}
	var before int
	if err := s.read(ctx, func(tx *store.Tx) error { before = tx.Purged(); return nil }); err != nil {
		return nil, err
	}
	done := view.Purged{More: true}
	for began := time.Now(); done.More && time.Since(began) < purgeTime && !s.isDraining(); {
		step, cancel := context.WithTimeout(ctx, patience)
		done.More, err = store.Do(step, s.cluster, store.Sweep{Retention: age})
		if cancel(); err != nil {
			return nil, err
		}
	}
	err = s.read(ctx, func(tx *store.Tx) error { done.Cards = max(tx.Purged()-before, 0); return nil })
	err = errors.Join(err, s.cluster.Store().Save()) // Only that frees the pages.
	done.ReusableBytes = s.cluster.Store().Reusable()
	s.log.Warn("an operator purged cards", "older_than", in.Body.OlderThan, "cards", done.Cards, "client", callerOf(ctx).name)
	return answer(done, err)
}
