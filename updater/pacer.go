package updater

import (
	"iter"
	"slices"
	"sync"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

// allowance is how many messages one recipient may get.
type allowance struct{ perMinute, perHour int }

const (
	// Past these, WeCom drops an app's message to a person without a word.
	personPerMinute, personPerHour = 30, 1000
	// A chat has the same limits, less what the bot's answers to mentions take.
	chatPerMinute, chatPerHour = 28, 940
	// Alerts leave this much room for the summaries of those that do not fit.
	summariesPerMinute, summariesPerHour = 3, 125

	// slack covers the difference between our clock's rate and WeCom's.
	slack = time.Second
	// flightTime is the longest that a call may take to reach WeCom.
	flightTime = 10 * time.Second
)

// recipient is a person or a chat. With neither it is anyone at all: the members
// of a department or a tag are not known, so such a send counts against everyone.
type recipient struct {
	destination card.Destination
	user, chat  string
}

func recipients(d card.Destination, to card.Audience) []recipient {
	switch {
	case to.Chat != "":
		return []recipient{{destination: d, chat: to.Chat}}
	case to.Public():
		return []recipient{{destination: d}}
	}
	all := make([]recipient, len(to.Users))
	for i, user := range to.Users {
		all[i] = recipient{destination: d, user: card.UserKey(user)}
	}
	return all
}

// pacer keeps sends inside WeCom's limits for each recipient.
type pacer struct {
	mu sync.Mutex
	// sent holds, in order, the latest times at which messages may have arrived.
	sent map[recipient][]card.Time
	// lineEnds is when the last send that waits for a recipient is due.
	lineEnds map[recipient]card.Time
	prunedAt card.Time
}

func newPacer() *pacer {
	return &pacer{sent: map[recipient][]card.Time{}, lineEnds: map[recipient]card.Time{}}
}

// recall counts the sends of earlier leaders.
func (p *pacer) recall(attempts iter.Seq[store.Attempt]) {
	for a := range attempts {
		p.add(recipients(a.Destination, a.To), a.At.Add(flightTime))
	}
}

// slot is room that has been set aside for one send.
type slot struct {
	pacer *pacer
	to    []recipient
	at    card.Time
}

func allowanceFor(to card.Audience, alert bool) allowance {
	limit := allowance{personPerMinute, personPerHour}
	if to.Chat != "" {
		limit = allowance{chatPerMinute, chatPerHour}
	}
	if alert {
		limit = allowance{limit.perMinute - summariesPerMinute, limit.perHour - summariesPerHour}
	}
	return limit
}

// reserve sets room aside, or says how long it will be until there is some.
func (p *pacer) reserve(d card.Destination, to card.Audience, alert bool) (s slot, wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := now()
	p.prune(at)
	s = slot{p, recipients(d, to), at.Add(flightTime)}
	if free := p.freeAt(s.to, allowanceFor(to, alert)); free > at {
		return slot{}, free.Time().Sub(at.Time())
	}
	p.add(s.to, s.at)
	return s, 0
}

// swamped lists the named users who have no room for an alert.
func (p *pacer) swamped(d card.Destination, to card.Audience) (users []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, r := range recipients(d, to) {
		if r.user != "" && p.freeAt([]recipient{r}, allowanceFor(to, true)) > now() {
			users = append(users, to.Users[i])
		}
	}
	return users
}

func (p *pacer) freeAt(to []recipient, limit allowance) (free card.Time) {
	anyone := recipient{destination: to[0].destination}
	if to[0] == anyone {
		to = []recipient{{destination: anyone.destination, user: "@all"}} // a person who has had only those
		for r := range p.sent {
			if r.destination == anyone.destination && r != anyone {
				to = append(to, r)
			}
		}
	}
	for _, r := range to {
		own, shared := p.sent[r], p.sent[anyone]
		free = max(free, roomAt(own, shared, limit.perMinute, time.Minute), roomAt(own, shared, limit.perHour, time.Hour))
	}
	return free
}

// roomAt is when fewer than limit of the times in a and b lie within window.
func roomAt(a, b []card.Time, limit int, window time.Duration) card.Time {
	if len(a)+len(b) < limit {
		return 0
	}
	var oldest card.Time
	for range limit {
		if len(a) == 0 || len(b) > 0 && b[len(b)-1] > a[len(a)-1] {
			a, b = b, a
		}
		oldest, a = a[len(a)-1], a[:len(a)-1]
	}
	return oldest.Add(window + slack)
}

// queue returns how long a send that found no room should wait. Those to one
// recipient are spread at the rate that they can go, so that a long line does
// not wake all at once, only to wait again.
func (p *pacer) queue(d card.Destination, to card.Audience, wait time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	at, first := now(), recipients(d, to)[0]
	due := max(at.Add(wait), p.lineEnds[first].Add(time.Minute/personPerMinute))
	p.lineEnds[first] = due
	return due.Time().Sub(at.Time())
}

// use says that the message arrived, or may have, by now.
func (s slot) use() {
	s.pacer.mu.Lock()
	defer s.pacer.mu.Unlock()
	s.pacer.remove(s.to, s.at)
	s.pacer.add(s.to, now())
}

// release says that the message did not go.
func (s slot) release() {
	s.pacer.mu.Lock()
	defer s.pacer.mu.Unlock()
	s.pacer.remove(s.to, s.at)
}

func (p *pacer) add(to []recipient, at card.Time) {
	for _, r := range to {
		i, _ := slices.BinarySearch(p.sent[r], at)
		p.sent[r] = slices.Insert(p.sent[r], i, at)
	}
}

func (p *pacer) remove(to []recipient, at card.Time) {
	for _, r := range to {
		if i, found := slices.BinarySearch(p.sent[r], at); found {
			p.sent[r] = slices.Delete(p.sent[r], i, i+1)
		}
	}
}

// prune forgets what no limit looks at any more, once a minute.
func (p *pacer) prune(at card.Time) {
	if at < p.prunedAt.Add(time.Minute) {
		return
	}
	p.prunedAt = at
	for r, times := range p.sent {
		if i, _ := slices.BinarySearch(times, at.Add(-time.Hour-slack)); i == len(times) {
			delete(p.sent, r)
		} else {
			p.sent[r] = times[i:]
		}
	}
	for r, end := range p.lineEnds {
		if end < at {
			delete(p.lineEnds, r)
		}
	}
}
