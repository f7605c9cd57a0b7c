package api

import (
	"context"
	"maps"
	"slices"

	"dibs/cluster"
	"dibs/internal/card"
	"dibs/internal/view"
)

const waitsCall = "queue.waits"

// Pacing is what only the leader knows of its queue. On any other node it knows nothing.
type Pacing interface {
	WaitsOf(d card.Destination, jobs []uint64) map[uint64]view.Wait
	Waits(d card.Destination) []view.Wait
}

type waitsRequest struct {
	// Jobs asks about some of one destination's, and Destinations about all of each.
	Destination  card.Destination   `json:"destination,omitempty"`
	Jobs         []uint64           `json:"jobs,omitempty"`
	Destinations []card.Destination `json:"destinations,omitempty"`
}

type waitsAnswer struct {
	Jobs         map[uint64]view.Wait             `json:"jobs"`
	Destinations map[card.Destination][]view.Wait `json:"destinations"`
}

func (s *Server) answerWaits(_ context.Context, r waitsRequest) (waitsAnswer, error) {
	a := waitsAnswer{Jobs: s.pacing.WaitsOf(r.Destination, r.Jobs), Destinations: map[card.Destination][]view.Wait{}}
	for _, d := range r.Destinations {
		a.Destinations[d] = s.pacing.Waits(d)
	}
	return a, nil
}

// askWaits answers with nothing if the leader does not, since all it has is detail.
func (s *Server) askWaits(ctx context.Context, r waitsRequest) waitsAnswer {
	ctx, cancel := context.WithTimeout(ctx, statusPatience)
	defer cancel()
	a, _ := cluster.AskLeader[waitsAnswer](ctx, s.cluster, waitsCall, r)
	return a
}

// refineWaits puts the leader's word in the place of "turn", for jobs of one destination.
func (s *Server) refineWaits(ctx context.Context, d card.Destination, waits map[uint64]*view.Wait) {
	maps.DeleteFunc(waits, func(_ uint64, w *view.Wait) bool { return w == nil || w.For != view.ForTurn })
	if len(waits) == 0 || d.Kind() != card.App && d.Kind() != card.Bot {
		return
	}
	for id, wait := range s.askWaits(ctx, waitsRequest{Destination: d, Jobs: slices.Collect(maps.Keys(waits))}).Jobs {
		if waits[id] != nil {
			*waits[id] = wait
		}
	}
}

// addWaits says of each destination which of its sends wait for room.
func (s *Server) addWaits(ctx context.Context, all []view.Destination) {
	var request waitsRequest
	for _, d := range all {
		if d.Waiting > 0 && !d.Paused {
			request.Destinations = append(request.Destinations, d.Name)
		}
	}
	if len(request.Destinations) == 0 {
		return
	}
	waits := s.askWaits(ctx, request).Destinations
	for i := range all {
		all[i].Waits = waits[all[i].Name]
	}
}
