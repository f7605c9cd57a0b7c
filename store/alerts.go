package store

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/store/kv"
)

const (
	// sendAgainAfter is how long a card that nobody got waits, before a report sends it again.
	sendAgainAfter = time.Minute
	// cardWeight is about how many alerts cost as much to change as one card does.
	cardWeight = 50
)

// ReportAlerts is a sender's word on one group of alerts. The reply has the card
// of the group, if any, and More if the command should be given again.
type ReportAlerts struct {
	// Once is needed only for a client's own key.
	Once Once `cbor:"1,keyasint,omitzero"`
	// Source names the sender, within which an alert may move between groups.
	Source string           `cbor:"2,keyasint"`
	Group  string           `cbor:"3,keyasint"`
	Report card.AlertReport `cbor:"4,keyasint"`
	// Digest is the same for reports that say the same.
	Digest uint64 `cbor:"5,keyasint,omitempty"`
	// LateCopies is set for a sender whose reports can overtake each other.
	LateCopies bool `cbor:"6,keyasint,omitempty"`
	// Acknowledge stops the escalation of the group's card, and reports nothing.
	Acknowledge bool `cbor:"7,keyasint,omitempty"`
	// MaxBacklog is as for Create.
	MaxBacklog int `cbor:"8,keyasint,omitempty"`
}

// groupRecord is what can be known of a group without loading its alerts, which may be many.
type groupRecord struct {
	Source string `cbor:"1,keyasint"`
	// Digest is that of the last report, for as long as its repeat would change nothing.
	Digest  uint64  `cbor:"2,keyasint,omitempty"`
	Current card.ID `cbor:"3,keyasint,omitzero"`
	// Cards are the stored ones that have any of its alerts.
	Cards []card.ID `cbor:"4,keyasint,omitempty"`
	// SentAt is when one was last made, or sent again.
	SentAt card.Time `cbor:"5,keyasint,omitempty"`
}

// alertGroup is a group that a transaction has loaded.
type alertGroup struct {
	tx     *Tx
	name   string
	record groupRecord
	card.AlertGroup
}

// kv.Alerts holds three kinds of key.

func groupKey(name string) kv.Key { return kv.NewKey().Text("group").Tail(name) }

func groupAlertsKey(name string) kv.Key { return kv.NewKey().Text("alerts").Tail(name) }

// identityKey, with a group's name after it, says that the group has an alert.
func identityKey(source string, identity uint64) kv.Key {
	return kv.NewKey().Text("in").Text(source).Number(identity)
}

func (tx *Tx) groupRecord(name string) (record groupRecord) {
	tx.kv.Get(kv.Alerts, groupKey(name), &record)
	return record
}

func (tx *Tx) loadGroup(name string) (g *alertGroup, stored bool) {
	g = &alertGroup{tx: tx, name: name, record: tx.groupRecord(name)}
	return g, tx.kv.Get(kv.Alerts, groupAlertsKey(name), &g.AlertGroup)
}

// Unchanged returns a group's card if a report with this digest would change nothing now.
func (tx *Tx) Unchanged(group string, digest uint64, now card.Time) *Detail {
	record := tx.groupRecord(group)
	if record.Digest != digest || digest == 0 {
		return nil
	}
	for _, id := range record.Cards {
		if c := tx.load(id); c == nil || c.card().ActionLapsed(now) || record.sendsAgain(c, now) {
			return nil
		}
	}
	return tx.Detail(record.Current)
}

// sendsAgain reports whether a report sends a card again, since its messages all
// went into summaries, or failed.
func (r groupRecord) sendsAgain(c *loadedCard, now card.Time) bool {
	if c.Status.State != card.Open || c.Status.ActedBy != "" || c.Status.Acknowledged || now < r.SentAt.Add(sendAgainAfter) {
		return false
	}
	delivery := c.detail().Delivery.State
	return delivery == card.Merged || delivery == card.NotSent
}

func (cmd ReportAlerts) apply(tx *Tx) Reply {
	return tx.receipts.once(cmd.Once, func() Reply {
		if same := tx.Unchanged(cmd.Group, cmd.Digest, tx.now); same != nil {
			return Reply{Card: same}
		}
		g, stored := tx.loadGroup(cmd.Group)
		var episode card.Episode
		if g.record.Source = cmd.Source; !stored && tx.kv.Get(kv.Series, kv.Key(cmd.Group), &episode) {
			g.AlertGroup = card.GroupOf(episode)
		}
		if !cmd.Acknowledge {
			return cmd.report(g)
		}
		if c := tx.edit(g.Current); c != nil {
			c.decide(card.Acknowledge{})
		}
		return Reply{Card: tx.Detail(g.Current)}
	})
}

func (cmd ReportAlerts) report(g *alertGroup) Reply {
	tx, before := g.tx, g.Current
	report := cmd.withoutLateCopies(tx)
	next := g.With(report, tx.now)
	// The same report will mean more later, if it is late now or cannot yet remove what it leaves out.
	if g.record.Digest = cmd.Digest; len(report.Firing) < len(cmd.Report.Firing) || report.Whole && len(next.Alerts) > len(report.Firing) {
		g.record.Digest = 0
	}
	if refusal := g.place(next, card.Reported, cmd.MaxBacklog); refusal != nil {
		return *refusal
	}
	g.sendAgain()
	cmd.rememberResolved(tx)
	more := cmd.resolveElsewhere(tx)
	return Reply{Card: tx.Detail(g.Current), Created: g.Current != before, More: more}
}

func (cmd ReportAlerts) resolvedKey(mark uint64) kv.Key {
	return kv.NewKey().Text("resolved").Text(cmd.Source).Number(mark)
}

func (cmd ReportAlerts) withoutLateCopies(tx *Tx) card.AlertReport {
	report := cmd.Report
	report.Firing = slices.DeleteFunc(report.Firing, func(a card.Firing) bool {
		_, late := tx.receipts.recall(cmd.resolvedKey(a.Mark))
		return late
	})
	if len(report.Firing) < len(cmd.Report.Firing) {
		if report.Whole = false; !slices.ContainsFunc(report.Firing, card.Firing.Named) {
			report.Firing = nil
		}
	}
	return report
}

func (cmd ReportAlerts) rememberResolved(tx *Tx) {
	if !cmd.LateCopies {
		return
	}
	// In the order of their keys, or else each would move all those after it.
	for _, o := range slices.SortedFunc(slices.Values(cmd.Report.Resolved), func(a, b card.Occurrence) int { return cmp.Compare(a.Mark, b.Mark) }) {
		// A second copy must not put off the time from which the alert can fire again.
		if _, known := tx.receipts.recall(cmd.resolvedKey(o.Mark)); !known {
			tx.receipts.remember(cmd.resolvedKey(o.Mark), receipt{}, card.LateCopyTime)
		}
	}
}

// resolveElsewhere takes the resolved alerts out of the source's other groups. A
// sender whose routes have changed resolves an alert under another group key.
func (cmd ReportAlerts) resolveElsewhere(tx *Tx) (more bool) {
	resolved := map[string][]card.Occurrence{}
	for _, o := range cmd.Report.Resolved {
		prefix := identityKey(cmd.Source, o.Identity)
		for k := range tx.kv.Scan(kv.Alerts, prefix, nil) {
			name := string(k[len(prefix):])
			resolved[name] = append(resolved[name], o)
		}
	}
	delete(resolved, cmd.Group)
	budget := card.MaxFollowed
	for _, name := range slices.Sorted(maps.Keys(resolved)) {
		if budget <= 0 {
			return true
		}
		g, _ := tx.loadGroup(name)
		next := g.Without(resolved[name])
		if len(next.Alerts) == len(g.Alerts) {
			continue
		}
		if !slices.ContainsFunc(next.Alerts, card.Firing.Named) {
			next.Alerts = nil // The rest has moved with them.
		}
		budget -= cardWeight + len(g.Alerts)
		g.change(next, card.CardChanged)
	}
	return false
}

// change is place for any cause but a report on the group. If a new card is
// refused, the next report tries again.
func (g *alertGroup) change(next card.AlertGroup, cause card.Cause) {
	if g.record.Digest = 0; g.place(next, cause, 0) != nil {
		g.save(next)
	}
}

// place stores the group as next, with a card for each alert that needs one. If
// that card is refused, nothing changes.
func (g *alertGroup) place(next card.AlertGroup, cause card.Cause, maxBacklog int) (refusal *Reply) {
	tx, cards := g.tx, map[card.ID]card.Card{}
	for _, id := range g.Cards() {
		if c := tx.load(id); c != nil {
			cards[id] = c.card()
		}
	}
	p := next.Place(g.AlertGroup, cause, cards, tx.newCardID(), tx.now)
	if p.New != nil {
		create := Create{ID: p.Group.Current, Spec: *p.New, To: p.Group.Look.To, MaxBacklog: maxBacklog}
		if create.Spec.NeedsMembers(create.To) && !tx.Directory(create.Spec.Channel).lists(create.To) {
			create.Spec.RemindByAudience(create.To)
		}
		if reply := create.apply(tx); reply.Refusal != nil {
			return &reply
		}
		tx.edit(create.ID).Series, g.record.SentAt = g.name, tx.now
	}
	g.save(p.Group)
	for _, in := range p.Inputs {
		tx.edit(in.Card).decide(in.Input)
	}
	return nil
}

func (g *alertGroup) sendAgain() {
	record := g.tx.groupRecord(g.name)
	unsent := slices.DeleteFunc(slices.Clone(record.Cards), func(id card.ID) bool { return !record.sendsAgain(g.tx.load(id), g.tx.now) })
	if len(unsent) == 0 || g.Look == nil {
		return
	}
	record.SentAt = g.tx.now
	g.tx.kv.Put(kv.Alerts, groupKey(g.name), record)
	for _, id := range unsent {
		g.tx.edit(id).decide(card.SendAgain{To: g.Look.To})
	}
}

// newCardID is for a card that no command names. Made counts each card, so no two are alike.
func (tx *Tx) newCardID() card.ID {
	id, t := card.FirstID(tx.now), tx.total()
	unique := sha256.Sum256(kv.NewKey().Number(uint64(t.Epoch)).Number(t.Made))
	copy(id[6:], unique[:])
	return id
}

func (g *alertGroup) save(next card.AlertGroup) {
	file := g.tx.kv
	file.Delete(kv.Series, kv.Key(g.name))
	g.reindex(next)
	g.AlertGroup, g.record.Current = next, next.Current
	g.record.Cards = slices.DeleteFunc(next.Cards(), func(id card.ID) bool { return g.tx.load(id) == nil })
	if len(g.record.Cards) == 0 {
		g.reindex(card.AlertGroup{})
		file.Delete(kv.Alerts, groupKey(g.name))
		file.Delete(kv.Alerts, groupAlertsKey(g.name))
		return
	}
	file.Put(kv.Alerts, groupKey(g.name), g.record)
	file.Put(kv.Alerts, groupAlertsKey(g.name), next)
}

func (g *alertGroup) reindex(next card.AlertGroup) {
	identities := func(of card.AlertGroup) []uint64 {
		all := make([]uint64, len(of.Alerts))
		for i, a := range of.Alerts {
			all[i] = a.Identity
		}
		slices.Sort(all)
		return all
	}
	had, has := identities(g.AlertGroup), identities(next)
	for _, identity := range had {
		if _, kept := slices.BinarySearch(has, identity); !kept {
			g.tx.kv.Delete(kv.Alerts, identityKey(g.record.Source, identity).Tail(g.name))
		}
	}
	for _, identity := range has {
		if _, known := slices.BinarySearch(had, identity); !known && identity != 0 {
			g.tx.kv.Mark(kv.Alerts, identityKey(g.record.Source, identity).Tail(g.name))
		}
	}
}

// group returns the group of which the card has alerts, or nil.
func (c *loadedCard) group() *alertGroup {
	if c.Series == "" || !slices.Contains(c.tx.groupRecord(c.Series).Cards, c.id) {
		return nil
	}
	g, _ := c.tx.loadGroup(c.Series)
	return g
}

// tendAlerts gives a new card to the alerts that this one, once changed, no longer covers.
func (c *loadedCard) tendAlerts(before card.Card) {
	now := c.Status
	changed := now.State.Ended() != before.State.Ended() || now.ActedBy != before.ActedBy || now.RepeatDue != before.RepeatDue
	if !changed || now.Resolution != "" {
		return
	}
	g := c.group()
	if g == nil {
		return
	}
	next, cause := g.AlertGroup, card.CardChanged
	// Whoever is on call could not be reached, so the rota's fallback is asked too.
	if now.Undeliverable && g.Look != nil {
		r, _ := c.tx.Rotas().Get(g.Look.To.Rota)
		if users := card.Distinct(slices.Concat(g.Look.To.Users, r.Definition.Fallback)); len(users) > len(card.Distinct(g.Look.To.Users)) {
			next.Look, cause = new(*g.Look), card.Reported
			next.Look.To.Users = users
		}
	}
	g.change(next, cause)
}

// leaveGroup is for a card that is purged. Any of its alerts that is reported again
// gets a new one, and the group goes with its last card.
func (c *loadedCard) leaveGroup() {
	record := c.tx.groupRecord(c.Series)
	switch i := slices.Index(record.Cards, c.id); {
	case i < 0:
	case len(record.Cards) == 1:
		c.group().save(card.AlertGroup{})
	default:
		record.Digest, record.Cards = 0, slices.Delete(record.Cards, i, i+1)
		c.tx.kv.Put(kv.Alerts, groupKey(c.Series), record)
	}
}
