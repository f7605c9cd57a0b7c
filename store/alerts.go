package store

import (
	"crypto/sha256"
	"dibs/internal/card"
	"dibs/store/kv"
	"maps"
	"slices"
)

// ReportAlerts is a sender's word on one group of alerts. The reply has the card
// of the group, if any.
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

// groupRecord is what a repeated report needs to know of a group, which may be large.
type groupRecord struct {
	Source string `cbor:"1,keyasint"`
	// Digest is that of the last report, for as long as its repeat would change nothing.
	Digest  uint64  `cbor:"2,keyasint,omitempty"`
	Current card.ID `cbor:"3,keyasint,omitzero"`
}

// alertGroup is a group that a transaction has loaded.
type alertGroup struct {
	tx   *Tx
	name string
	groupRecord
	card.AlertGroup
}

// kv.Alerts holds three kinds of key.

func groupKey(name string) kv.Key { return kv.NewKey().Text("group").Tail(name) }

func groupAlertsKey(name string) kv.Key { return kv.NewKey().Text("alerts").Tail(name) }

// identityKey, with a group's name after it, says that the group has an alert.
func identityKey(source string, identity uint64) kv.Key {
	return kv.NewKey().Text("in").Text(source).Number(identity)
}

func (tx *Tx) loadGroup(name string) (g *alertGroup, stored bool) {
	g = &alertGroup{tx: tx, name: name}
	stored = tx.kv.Get(kv.Alerts, groupKey(name), &g.groupRecord) && tx.kv.Get(kv.Alerts, groupAlertsKey(name), &g.AlertGroup)
	return g, stored
}

// Unchanged returns a group's card if a report with this digest would change nothing.
func (tx *Tx) Unchanged(group string, digest uint64) *Detail {
	var record groupRecord
	if !tx.kv.Get(kv.Alerts, groupKey(group), &record) || record.Digest != digest || digest == 0 {
		return nil
	}
	return tx.Detail(record.Current)
}

func (cmd ReportAlerts) apply(tx *Tx) Reply {
	return tx.receipts.once(cmd.Once, func() Reply {
		if same := tx.Unchanged(cmd.Group, cmd.Digest); same != nil {
			return Reply{Card: same}
		}
		g, stored := tx.loadGroup(cmd.Group)
		var episode card.Episode
		if g.Source = cmd.Source; !stored && tx.kv.Get(kv.Series, kv.Key(cmd.Group), &episode) {
			g.AlertGroup = card.GroupOf(episode)
		}
		if !cmd.Acknowledge {
			return cmd.report(g)
		}
		if c := tx.edit(g.AlertGroup.Current); c != nil {
			c.decide(card.Acknowledge{})
		}
		return Reply{Card: tx.Detail(g.AlertGroup.Current)}
	})
}

func (cmd ReportAlerts) report(g *alertGroup) Reply {
	tx, report := g.tx, cmd.Report
	report.Firing = slices.DeleteFunc(report.Firing, func(a card.Firing) bool {
		_, late := tx.receipts.recall(cmd.resolvedKey(a.Mark))
		return late
	})
	digest := cmd.Digest
	if len(report.Firing) < len(cmd.Report.Firing) {
		report.Whole, digest = false, 0 // It is out of date now, and may be news later.
	}
	before := g.AlertGroup.Current
	if refusal := g.place(g.With(report, tx.now), card.Reported, digest, cmd.MaxBacklog); refusal != nil {
		return *refusal
	}
	cmd.resolveElsewhere(tx)
	return Reply{Card: tx.Detail(g.AlertGroup.Current), Created: g.AlertGroup.Current != before}
}

func (cmd ReportAlerts) resolvedKey(mark uint64) kv.Key {
	return kv.NewKey().Text("resolved").Text(cmd.Source).Number(mark)
}

// resolveElsewhere takes the resolved alerts out of the source's other groups. A
// sender whose routes have changed resolves an alert under another group key.
func (cmd ReportAlerts) resolveElsewhere(tx *Tx) {
	groups := map[string]bool{}
	for _, o := range cmd.Report.Resolved {
		prefix := identityKey(cmd.Source, o.Identity)
		for k := range tx.kv.Scan(kv.Alerts, prefix, nil) {
			groups[string(k[len(prefix):])] = true
		}
		// A second copy must not put off the time from which the alert can fire again.
		if _, known := tx.receipts.recall(cmd.resolvedKey(o.Mark)); cmd.LateCopies && !known {
			tx.receipts.remember(cmd.resolvedKey(o.Mark), receipt{}, card.LateCopyTime)
		}
	}
	delete(groups, cmd.Group)
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		g, _ := tx.loadGroup(name)
		g.place(g.Without(cmd.Report.Resolved), card.CardChanged, 0, 0)
	}
}

// place stores the group as next, with a card for each alert that needs one. If
// that card is refused, nothing changes.
func (g *alertGroup) place(next card.AlertGroup, cause card.Cause, digest uint64, maxBacklog int) *Reply {
	tx := g.tx
	p := next.Place(g.AlertGroup, cause, tx.Card, tx.newCardID(), tx.now)
	if p.New != nil {
		create := Create{ID: p.Group.Current, Spec: *p.New, To: p.Group.Look.To, MaxBacklog: maxBacklog}
		if reply := create.apply(tx); reply.Refusal != nil {
			return &reply
		}
		tx.edit(create.ID).Series = g.name
	}
	g.save(p.Group, digest)
	for _, in := range p.Inputs {
		if c := tx.edit(in.Card); c != nil {
			c.decide(in.Input)
		}
	}
	return nil
}

// newCardID is for a card that no command names. Made counts each card, so no two are alike.
func (tx *Tx) newCardID() card.ID {
	id, t := card.FirstID(tx.now), tx.total()
	unique := sha256.Sum256(kv.NewKey().Number(uint64(t.Epoch)).Number(t.Made))
	copy(id[6:], unique[:])
	return id
}

func (g *alertGroup) save(next card.AlertGroup, digest uint64) {
	file := g.tx.kv
	identities := func(of card.AlertGroup) (all []uint64) {
		for _, a := range of.Alerts {
			all = append(all, a.Identity)
		}
		slices.Sort(all)
		return all
	}
	had, has := identities(g.AlertGroup), identities(next)
	for _, identity := range had {
		if _, kept := slices.BinarySearch(has, identity); !kept {
			file.Delete(kv.Alerts, identityKey(g.Source, identity).Tail(g.name))
		}
	}
	for _, identity := range has {
		if _, known := slices.BinarySearch(had, identity); !known && identity != 0 {
			file.Mark(kv.Alerts, identityKey(g.Source, identity).Tail(g.name))
		}
	}
	g.AlertGroup, g.groupRecord = next, groupRecord{g.Source, digest, next.Current}
	file.Delete(kv.Series, kv.Key(g.name))
	if len(next.Alerts) == 0 {
		file.Delete(kv.Alerts, groupKey(g.name))
		file.Delete(kv.Alerts, groupAlertsKey(g.name))
		return
	}
	file.Put(kv.Alerts, groupKey(g.name), g.groupRecord)
	file.Put(kv.Alerts, groupAlertsKey(g.name), next)
}

// group returns the group whose alerts the card has or had, or nil.
func (c *loadedCard) group() *alertGroup {
	if c.Series == "" {
		return nil
	}
	if g, stored := c.tx.loadGroup(c.Series); stored {
		return g
	}
	return nil
}

// tendAlerts gives a new card to the alerts that this one, once changed, no longer covers.
func (c *loadedCard) tendAlerts(before card.Card) {
	now := c.Status
	changed := now.State.Ended() != before.State.Ended() || now.ActedBy != before.ActedBy || now.RepeatDue != before.RepeatDue
	if !changed || now.Resolution != "" {
		return
	}
	if g := c.group(); g != nil && g.place(g.AlertGroup, card.CardChanged, 0, 0) != nil {
		g.save(g.AlertGroup, 0) // The next report tries again.
	}
}

// leaveGroup forgets the alerts of a card that is purged. Any that is reported again gets a new one.
func (c *loadedCard) leaveGroup() {
	if g := c.group(); g != nil {
		next := g.AlertGroup
		next.Alerts = slices.DeleteFunc(slices.Clone(next.Alerts), func(a card.Firing) bool { return a.Card == c.id })
		g.save(next, 0)
	}
}
