package card

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// Outline is the little that a report needs of a card.
type Outline struct {
	ID           ID
	Channel      Destination
	Rule         Rule
	Client, Pool string
	Alert        bool

	State                State
	Outcome              Outcome
	Winners              []string
	DecidedAt, ChangedAt Time
}

// Grouping says what the rows of a report are.
type Grouping string

// The groupings.
const (
	ByWinner Grouping = "winner"
	ByApp    Grouping = "app"
	ByRule   Grouping = "rule"
	ByClient Grouping = "client"
	ByPool   Grouping = "pool"
	ByDay    Grouping = "day"
)

// Report sums up cards, all together and in rows.
type Report struct {
	Total Figures

	by   Grouping
	rows map[string]*Row
	zone *time.Location
	// day is the date from dayStart up to dayEnd. Cards come in order, so it seldom changes.
	day              string
	dayStart, dayEnd Time
}

// Row is the cards that have one winner, app, rule, client, pool or day.
type Row struct {
	Key string
	// Channel is that of the row's latest card, which knows a winner's name.
	Channel Destination
	Figures
}

// NewReport returns an empty report, whose days are those of zone.
func NewReport(by Grouping, zone *time.Location) *Report {
	return &Report{by: by, rows: map[string]*Row{}, zone: zone}
}

// Add counts a card. One with several winners is in the row of each, and one
// that has no winner, client or pool is only in the total.
func (r *Report) Add(o *Outline) {
	r.Total.add(o)
	switch r.by {
	case ByWinner:
		for i, user := range o.Winners {
			// A bot's winner may be there under an encrypted id too.
			if o.Channel.Kind() != Bot || !hasUser(o.Winners[:i], user) {
				r.addTo(UserKey(user), user, o)
			}
		}
	case ByApp:
		key := string(o.Channel)
		if o.Channel.Kind() == App {
			key = o.Channel.Name()
		}
		r.addTo(key, key, o)
	case ByRule:
		r.addTo(string(o.Rule), string(o.Rule), o)
	case ByClient:
		r.addTo(o.Client, o.Client, o)
	case ByPool:
		r.addTo(o.Pool, o.Pool, o)
	case ByDay:
		day := r.dayOf(o.ID.CreatedAt())
		r.addTo(day, day, o)
	}
}

func (r *Report) addTo(key, spelled string, o *Outline) {
	if key == "" {
		return
	}
	row := r.rows[key]
	if row == nil {
		row = &Row{Key: spelled}
		r.rows[key] = row
	}
	row.Channel = o.Channel
	row.add(o)
}

func (r *Report) dayOf(t Time) string {
	if t < r.dayStart || t >= r.dayEnd {
		local := t.Time().In(r.zone)
		year, month, day := local.Date()
		r.day, r.dayStart, r.dayEnd = local.Format(time.DateOnly), t, At(time.Date(year, month, day+1, 0, 0, 0, 0, r.zone))
	}
	return r.day
}

// Rows returns days in order, and anything else with the most cards first.
func (r *Report) Rows() []*Row {
	return slices.SortedFunc(maps.Values(r.rows), func(a, b *Row) int {
		if r.by == ByDay || a.Cards == b.Cards {
			return cmp.Compare(a.Key, b.Key)
		}
		return cmp.Compare(b.Cards, a.Cards)
	})
}

// Figures sums up some cards.
type Figures struct {
	Cards    int
	Outcomes Outcomes
	// ToDecide and ToEnd are counted from each card's creation.
	ToDecide, ToEnd Times
}

// Outcomes counts each card once: under its outcome or, if it has none, its state.
type Outcomes struct {
	Claimed, Approved, Rejected, Closed         int
	Open, Completed, Expired, Cancelled, Failed int
}

func (f *Figures) add(o *Outline) {
	f.Cards++
	*f.Outcomes.of(o)++
	made := o.ID.CreatedAt()
	// An alert that resolved by itself was taken by nobody.
	if o.Outcome != "" && (!o.Alert || o.Outcome != Closed) {
		f.ToDecide.add(o.DecidedAt - made)
	}
	if o.State.Ended() && o.Rule != RuleNotice {
		f.ToEnd.add(o.ChangedAt - made)
	}
}

func (n *Outcomes) of(o *Outline) *int {
	switch {
	case o.Outcome == Claimed:
		return &n.Claimed
	case o.Outcome == Approved:
		return &n.Approved
	case o.Outcome == Rejected:
		return &n.Rejected
	case o.Outcome == Closed:
		return &n.Closed
	case o.State == Completed:
		return &n.Completed
	case o.State == Expired:
		return &n.Expired
	case o.State == Cancelled:
		return &n.Cancelled
	case o.State == Failed:
		return &n.Failed
	}
	return &n.Open
}

// Times holds how long some cards took, in milliseconds. Seven digits are
// enough, and keep a million of them in 4 MB.
type Times []float32

// add allows for an id that was made on a node whose clock is ahead.
func (t *Times) add(took Time) { *t = append(*t, float32(max(took, 0))) }

// Percentile is the least of the times that so many in a hundred did not exceed,
// or zero if there are none. It reorders them.
func (t Times) Percentile(percent int) time.Duration {
	if len(t) == 0 {
		return 0
	}
	return time.Duration(t.nth((len(t)*percent+99)/100-1)) * time.Millisecond
}

// nth is what t[n] would be after sorting, which takes several times as long.
func (t Times) nth(n int) float32 {
	for {
		pivot, less, greater := t[rand.IntN(len(t))], 0, len(t)
		for i := 0; i < greater; {
			switch {
			case t[i] < pivot:
				t[i], t[less] = t[less], t[i]
				i, less = i+1, less+1
			case t[i] > pivot:
				greater--
				t[i], t[greater] = t[greater], t[i]
			default:
				i++
			}
		}
		switch {
		case n < less:
			t = t[:less]
		case n >= greater:
			t, n = t[greater:], n-greater
		default:
			return pivot
		}
	}
}
