package updater

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/internal/view"
)

// longestWaits is how many Waits lists.
const longestWaits = 10

// inspect shows look a destination's backlog, if this node leads and has one.
func (u *Updater) inspect(name card.Destination, look func(*destination)) {
	if t := u.term.Load(); t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		if d := t.destinations[name]; d != nil && d.backlog != nil {
			look(d)
		}
	}
}

// WaitsOf says which of some jobs wait for room, and until when.
func (u *Updater) WaitsOf(name card.Destination, jobs []uint64) map[uint64]view.Wait {
	waits := map[uint64]view.Wait{}
	u.inspect(name, func(d *destination) {
		lines := map[*line]bool{}
		for _, id := range jobs {
			if t := d.backlog.tickets[id]; t != nil && t.line != nil && !t.line.wait.Until.IsZero() {
				lines[t.line], waits[id] = true, view.Wait{}
			}
		}
		for l := range lines {
			ahead := 0
			l.tickets.Ascend(func(t *ticket) bool {
				if _, wanted := waits[t.id]; wanted {
					waits[t.id] = d.waitBehind(l, ahead)
				}
				ahead++
				return true
			})
		}
	})
	return waits
}

// waitBehind allows for the messages that are ahead in a line.
func (d *destination) waitBehind(l *line, ahead int) view.Wait {
	wait, limit := l.wait, d.pacer.limit
	if wait.For == view.ForAllowance {
		hours, rest := ahead/l.share.of(limit.perHour), ahead%l.share.of(limit.perHour)
		wait.Until = wait.Until.Add(time.Duration(hours)*time.Hour + time.Duration(rest/l.share.of(limit.perMinute))*time.Minute)
	}
	return wait
}

// Waits sums up a destination's jobs that wait for room, the most first. Until is
// when the last of each can go.
func (u *Updater) Waits(name card.Destination) []view.Wait {
	alike := map[view.Wait]view.Wait{}
	u.inspect(name, func(d *destination) {
		for _, l := range d.backlog.lines {
			if !l.wait.Until.IsZero() {
				key, last := view.Wait{For: l.wait.For, Who: l.wait.Who}, d.waitBehind(l, l.tickets.Len()-1)
				if last.Jobs = l.tickets.Len() + alike[key].Jobs; last.Until.Before(alike[key].Until) {
					last.Until = alike[key].Until
				}
				alike[key] = last
			}
		}
	})
	waits := slices.SortedFunc(maps.Values(alike), func(a, b view.Wait) int { return cmp.Or(b.Jobs-a.Jobs, cmp.Compare(a.Who, b.Who)) })
	return waits[:min(len(waits), longestWaits)]
}
