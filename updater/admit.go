package updater

import (
	"cmp"
	"math"
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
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
	chat := j.To.Chat
	if waiting, busy := d.posting[chat]; busy { // One at a time keeps a chat's messages in order.
		d.posting[chat] = append(waiting, l.lineKey)
		d.backlog.sleep(l, untilWoken, view.Wait{For: view.ForTurn})
		return false
	}
	if d.pacer == nil {
		d.pacer = newPacer(tx, d.name)
	}
	d.pacer.advance(d.now)
	to := recipientsOf(tx, j.To, j.Roster)
	// WeCom takes a task id once, so a repeat moves into the room of the attempt before it.
	d.pacer.giveBack(slot{to, d.pacer.unsure[j.ID]})
	until, why := d.plan(tx, l, j, to, &w.sending)
	if until != 0 {
		d.backlog.sleep(l, until, why)
		d.due(until)
	}
	if w.slot.at == 0 {
		d.pacer.take(slot{to, d.pacer.unsure[j.ID]})
	} else if d.pacer.take(w.slot); chat != "" {
		d.posting[chat] = nil
	}
	return until == 0
}

// plan fills in what to do with a send now, or else says until when it must wait.
func (d *destination) plan(tx *store.Tx, l *line, j *store.SendJob, to recipients, next *sending) (until card.Time, why view.Wait) {
	if !d.pacer.dayHasRoom(to, l.share, d.settings.targets[d.name].dailyLimit) {
		if mergeable(tx, j) {
			next.merge = mergeOf(j)
			return 0, why
		}
		tomorrow := d.pacer.day.Start.Add(24 * time.Hour)
		return tomorrow, view.Wait{For: view.ForDailyLimit, Until: view.TimeOf(tomorrow)}
	}
	short := d.pacer.shortage(to, l.share, d.now)
	some := len(short.keys) > 0 && len(short.keys) < len(to.keys)
	if some && d.whole[j.ID] {
		// It cannot leave anybody behind, so it goes ahead of a busy person's own backlog.
		short = d.pacer.shortage(to, max(l.share, alertShare), d.now)
	}
	whole := d.whole[j.ID] || to.unknown || tx.Format() < 2
	why = view.Wait{For: view.ForAllowance, Who: short.slowest, Until: view.TimeOf(short.last)}
	switch {
	case short.last == 0:
		next.slot = slot{to, d.now.Add(flightTime)}
	case mergeable(tx, j) && (!some || !j.To.HasGroups() || whole):
		if next.merge = mergeOf(j); some && !j.To.HasGroups() {
			next.merge.Only = slices.DeleteFunc(slices.Clone(j.To.Users), func(user string) bool { return !holds(short.keys, card.UserKey(user)) })
		}
	case whole:
		return short.last, why
	case !some:
		return short.first, why
	case l.rank > card.High.Rank() && short.last <= d.now.Add(togetherWithin) && !l.first.gathered:
		l.first.gathered = true
		return short.last, why
	default:
		next.divide = divisionOf(j, to.keys, short.keys)
	}
	return 0, why
}

func mergeOf(j *store.SendJob) *store.Merge {
	return &store.Merge{Job: j.Ref(), Summary: card.NewID(time.Now()), Window: summaryWindow}
}

// divisionOf lists those who lack room or those who have it, whichever are fewer.
func divisionOf(j *store.SendJob, all, lacking []string) *store.DivideSend {
	if 2*len(lacking) <= len(all) {
		return &store.DivideSend{Job: j.Ref(), Users: lacking}
	}
	having := slices.DeleteFunc(slices.Clone(all), func(key string) bool { return holds(lacking, key) })
	return &store.DivideSend{Job: j.Ref(), Users: having, HaveRoom: true}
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
	if w.slot.at == 0 {
		return
	}
	d.pacer.giveBack(w.slot)
	d.pacer.take(slot{w.slot.to, cmp.Or(w.arrived, d.pacer.unsure[j.ID])})
	if w.unsure {
		d.pacer.unsure[j.ID] = w.arrived
	}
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
