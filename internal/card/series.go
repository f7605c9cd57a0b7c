package card

import "slices"

// MaxMarks bounds each list of marks.
const MaxMarks = 2000

// This is how format 1 follows alerts; later formats use AlertGroup. A series is
// a group of alerts, and needs one card for each episode, from firing to resolved.

// Episode is the stretch of a series that one card stands for.
type Episode struct {
	Card  ID       `cbor:"1,keyasint"`
	Marks []uint64 `cbor:"2,keyasint"`
	// Newest is when the latest of its alerts began, by their sender's clock.
	Newest Time `cbor:"3,keyasint,omitempty"`
}

// SeriesReport is what a sender says of a series. Reports may be repeated and late.
type SeriesReport struct {
	// Live holds no mark that is known to have gone.
	Live, Gone []uint64
	// Over says that nothing is live any more.
	Over   bool
	Newest Time
}

// Turn is what a report does to the present episode.
type Turn int

// The turns.
const (
	EpisodeUnchanged Turn = iota
	EpisodeContinues
	EpisodeEnds
	EpisodeIsReplaced // by a new one, which needs a card
)

// Next judges a report. c is the episode's card, and both are zero if the series
// has no episode. gone holds the marks that must not begin another episode.
func (e Episode) Next(r SeriesReport, c Card, now Time) (turn Turn, next Episode, gone []uint64) {
	switch {
	// What went and came back between two reports ends under a mark that was never seen live.
	case r.Over && (overlap(r.Gone, e.Marks) || r.Newest > e.Newest):
		return EpisodeEnds, Episode{}, e.Marks
	case len(r.Live) == 0:
		return EpisodeUnchanged, e, nil
	case overlap(r.Live, e.Marks) && !c.Undeliverable && !c.ActionLapsed(now):
		marks := slices.Concat(r.Live, without(e.Marks, r.Live))
		return EpisodeContinues, Episode{e.Card, marks[:min(len(marks), MaxMarks)], max(e.Newest, r.Newest)}, nil
	}
	return EpisodeIsReplaced, Episode{Marks: r.Live, Newest: r.Newest}, without(e.Marks, r.Live)
}

func overlap(a, b []uint64) bool { return len(without(a, b)) < len(a) }

func without(marks, others []uint64) []uint64 {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(marks), func(mark uint64) bool {
		_, found := slices.BinarySearch(others, mark)
		return found
	})
}
