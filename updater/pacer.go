package updater

import (
	"maps"
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/store"
	"dibs/store/queue"
)

// allowance is how many messages one recipient may get.
type allowance struct{ perMinute, perHour int }

const (
	// Past these, WeCom drops an app's message to a person without a word.
	personPerMinute, personPerHour = 30, 1000
	// A chat has the same limits, less what the bot's answers to mentions take.
	chatPerMinute, chatPerHour = 28, 940

	// slack covers the difference between our clock's rate and WeCom's.
	slack = time.Second
	// flightTime is the longest that a call may take to reach WeCom.
	flightTime = 10 * time.Second
)

// share is how much of each allowance a message may use, in thirtieths.
type share int

const (
	lowShare    share = 20
	normalShare share = 24
	// alertShare leaves room for the summary of the alerts that do not fit.
	alertShare share = 27
	wholeShare share = 30
)

func shareOf(priority card.Priority, alert bool) share {
	switch {
	case priority == card.Low:
		return lowShare
	case priority != card.High:
		return normalShare
	case alert:
		return alertShare
	}
	return wholeShare
}

func (s share) of(limit int) int { return limit * int(s) / int(wholeShare) }

// recipients are whom a message counts against: people by their card.UserKey, or
// a chat. If they are not known, as with a group and no directory, it counts
// against everyone.
type recipients struct {
	keys    []string
	unknown bool
}

func recipientsOf(tx *store.Tx, to card.Audience, roster store.Roster) recipients {
	if to.Chat != "" {
		return recipients{keys: []string{to.Chat}}
	}
	users, known := tx.Recipients(to, roster)
	return recipients{keys: users, unknown: !known}
}

// arrivals holds, in order, the latest times at which one recipient's messages may have arrived.
type arrivals []card.Time

func (a *arrivals) add(at card.Time) {
	i, _ := slices.BinarySearch(*a, at)
	*a = slices.Insert(*a, i, at)
}

func (a *arrivals) remove(at card.Time) {
	if i, found := slices.BinarySearch(*a, at); found {
		*a = slices.Delete(*a, i, i+1)
	}
}

func (a *arrivals) forget(before card.Time) {
	i, _ := slices.BinarySearch(*a, before)
	*a = (*a)[i:]
}

// pacer keeps one app's or bot's sends inside WeCom's limits.
type pacer struct {
	limit    allowance
	sent     map[string]*arrivals
	everyone arrivals
	day      store.Day
	// unsure holds, by job, the time of each attempt whose outcome is not known.
	unsure   map[uint64]card.Time
	prunedAt card.Time
}

// newPacer counts the sends of earlier leaders too.
func newPacer(tx *store.Tx, d card.Destination) *pacer {
	p := &pacer{limit: allowance{personPerMinute, personPerHour}, sent: map[string]*arrivals{}, unsure: map[uint64]card.Time{}, day: tx.Day(d)}
	if d.Kind() == card.Bot {
		p.limit = allowance{chatPerMinute, chatPerHour}
	}
	byRoster := map[store.Roster][]*arrivals{}
	for a := range tx.Attempts() {
		if a.Destination != d {
			continue
		}
		logs, shared := byRoster[a.Roster], a.Roster != 0 && len(a.To.Users) == 0
		if logs == nil || !shared {
			logs = p.logsOf(recipientsOf(tx, a.To, a.Roster))
		}
		if shared {
			byRoster[a.Roster] = logs
		}
		for _, log := range logs {
			log.add(a.At.Add(flightTime))
		}
		if tx.Queue.Has(queue.Ref{Destination: d, ID: a.Job}) {
			p.unsure[a.Job] = a.At.Add(flightTime)
		}
	}
	return p
}

func (p *pacer) logsOf(to recipients) []*arrivals {
	if to.unknown {
		return []*arrivals{&p.everyone}
	}
	logs := make([]*arrivals, len(to.keys))
	for i, key := range to.keys {
		if logs[i] = p.sent[key]; logs[i] == nil {
			logs[i] = new(arrivals)
			p.sent[key] = logs[i]
		}
	}
	return logs
}

// shortage says which of a message's recipients have no room. It is zero if all have.
type shortage struct {
	// keys is empty if the recipients are not known.
	keys []string
	// first and last are when the first of them, and the last, will have room.
	first, last card.Time
	// slowest is the recipient whom last is about.
	slowest string
}

func (p *pacer) shortage(to recipients, s share, now card.Time) (short shortage) {
	lacks := func(key string, own *arrivals) bool {
		at := p.roomAt(own, s, now)
		if at > now {
			short.first = card.Earliest(short.first, at)
		}
		if at > max(now, short.last) {
			short.last, short.slowest = at, key
		}
		return at > now
	}
	for _, key := range to.keys {
		if lacks(key, p.sent[key]) {
			short.keys = append(short.keys, key)
		}
	}
	if to.unknown {
		lacks("", nil)
		for key, own := range p.sent {
			lacks(key, own)
		}
	}
	return short
}

// roomAt is when to look again at a recipient who has no room now. It may be too
// early, since a call in flight is counted as late as it could arrive.
func (p *pacer) roomAt(own *arrivals, s share, now card.Time) card.Time {
	var times arrivals
	if own != nil {
		times = *own
	}
	within := func(limit int, window time.Duration) card.Time {
		if len(times)+len(p.everyone) < limit {
			return 0
		}
		return min(nthLatest(times, p.everyone, limit), now).Add(window + slack)
	}
	return max(within(s.of(p.limit.perMinute), time.Minute), within(s.of(p.limit.perHour), time.Hour))
}

func nthLatest(a, b arrivals, n int) (at card.Time) {
	for ; n > 0 && len(a) > 0 && len(b) > 0; n-- {
		if b[len(b)-1] > a[len(a)-1] {
			a, b = b, a
		}
		at, a = a[len(a)-1], a[:len(a)-1]
	}
	if n == 0 {
		return at
	}
	if len(a) == 0 {
		a = b
	}
	return a[len(a)-n]
}

// dayHasRoom reports whether the app's daily limit, if one is known, admits a message.
func (p *pacer) dayHasRoom(to recipients, s share, limit int) bool {
	room, messages := s.of(limit), max(len(to.keys), 1)
	if messages > room { // It would wait for ever.
		room = max(limit, messages)
	}
	return limit == 0 || p.day.Messages+messages <= room
}

// slot is the room that one send takes, if it arrived by a time. Zero takes none.
type slot struct {
	to recipients
	at card.Time
}

func (p *pacer) take(s slot) { p.count(s, (*arrivals).add, +1) }

func (p *pacer) giveBack(s slot) { p.count(s, (*arrivals).remove, -1) }

func (p *pacer) count(s slot, change func(*arrivals, card.Time), sign int) {
	if s.at == 0 {
		return
	}
	for _, log := range p.logsOf(s.to) {
		change(log, s.at)
	}
	if s.at >= p.day.Start {
		p.day.Messages = max(p.day.Messages+sign*max(len(s.to.keys), 1), 0)
	}
}

// advance begins a new day when it is time to, and once a minute forgets what no
// limit looks at any more.
func (p *pacer) advance(now card.Time) {
	if start := store.DayStart(now); p.day.Start != start {
		p.day = store.Day{Start: start}
	}
	if now < p.prunedAt.Add(time.Minute) {
		return
	}
	p.prunedAt = now
	hourAgo := now.Add(-time.Hour - slack)
	p.everyone.forget(hourAgo)
	maps.DeleteFunc(p.unsure, func(_ uint64, at card.Time) bool { return at < hourAgo })
	maps.DeleteFunc(p.sent, func(_ string, log *arrivals) bool {
		log.forget(hourAgo)
		return len(*log) == 0
	})
}
