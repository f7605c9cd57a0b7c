package updater

import (
	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
	"math"
	"slices"
	"time"
)

const (
	// summaryWindow is how long a summary collects the alerts that found no room.
	summaryWindow = 30 * time.Second
	// togetherWithin is how long a card that is not urgent waits for the rest of
	// its people, rather than become several messages.
	togetherWithin = 2 * time.Second
	// untilWoken is a time that never comes.
	untilWoken = card.Time(math.MaxInt64 / 2)
)

// admit prepares w to post a line's first send or, if not all its people have room,
// to divide or merge it. Otherwise it puts the line to sleep, and returns false.
func (d *destination) admit(tx *store.Tx, l *line, j *store.SendJob, w *work) bool {
	sleep := func(until card.Time, why view.Wait) bool {
		d.backlog.sleep(l, until, why)
		d.due(until)
		return false
	}
	chat := j.To.Chat
	if waiting, busy := d.posting[chat]; busy { // One at a time keeps a chat's messages in order.
		d.posting[chat] = append(waiting, l.lineKey)
		return sleep(untilWoken, view.Wait{For: view.ForTurn})
	}
	if d.pacer == nil {
		d.pacer = newPacer(tx, d.name)
	}
	to := recipientsOf(tx, j.To, j.Roster)
	if !d.pacer.dayHasRoom(to, l.share, d.settings.targets[d.name].dailyLimit, d.now) {
		tomorrow := store.DayStart(d.now).Add(24 * time.Hour)
		return sleep(tomorrow, view.Wait{For: view.ForDailyLimit, Until: view.TimeOf(tomorrow)})
	}

	short := d.pacer.shortage(to, l.share, d.now)
	some := len(short.keys) > 0 && len(short.keys) < len(to.keys)
	why := view.Wait{For: view.ForAllowance, Who: short.slowest, Until: view.TimeOf(short.last)}
	switch {
	case short.last == 0:
		if w.slot = d.pacer.reserve(to, d.now); chat != "" {
			d.posting[chat] = nil
		}
	case mergeable(tx, j) && (!some || !j.To.HasGroups() || l.whole):
		w.merge = &store.Merge{Job: j.Ref(), Summary: card.NewID(time.Now()), Window: summaryWindow}
		if some && !j.To.HasGroups() {
			w.merge.Only = slices.DeleteFunc(slices.Clone(j.To.Users), func(user string) bool { return !holds(short.keys, card.UserKey(user)) })
		}
	case l.whole, to.unknown, l.rank > card.High.Rank() && short.last <= d.now.Add(togetherWithin):
		return sleep(short.last, why)
	case some:
		w.divide = &store.DivideSend{Job: j.Ref(), Users: short.keys}
		if 2*len(short.keys) > len(to.keys) {
			w.divide.Users, w.divide.HaveRoom = slices.DeleteFunc(to.keys, func(key string) bool { return holds(short.keys, key) }), true
		}
	default:
		return sleep(short.first, why)
	}
	return true
}

func holds(sorted []string, key string) bool {
	_, found := slices.BinarySearch(sorted, key)
	return found
}

// mergeable reports whether a send with no room goes into a summary. An alert
// cannot wait its turn: by then it would be old news, with a storm's worth behind it.
func mergeable(tx *store.Tx, j *store.SendJob) bool {
	c, _ := tx.Card(j.Card)
	s, _ := tx.Send(j.Card, j.Send)
	return c.Spec.Alert != nil && !s.Note && !s.MayExist()
}

func (d *destination) finishSend(j *store.SendJob, w *work) {
	if w.indivisible {
		d.whole[j.ID] = true
	}
	if w.slot == nil {
		return
	}
	d.pacer.settle(w.slot, w.arrived)
	waiting := d.posting[j.To.Chat]
	delete(d.posting, j.To.Chat)
	switch {
	case d.backlog == nil:
	case w.arrived == 0: // Others may have the room.
		d.backlog.wakeLines(untilWoken)
	default:
		for _, key := range waiting {
			if l := d.backlog.lines[key]; l != nil {
				d.backlog.sleep(l, 0, view.Wait{})
			}
		}
	}
}
