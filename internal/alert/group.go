package alert

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

// restMark is the mark and the identity of what stands for the rest of a group.
const restMark = 1

// Group is what one report says of one group of alerts.
type Group struct {
	// Name tells the group from all others.
	Name string
	// Digest is the same for reports that say the same of what fires.
	Digest uint64
	// Key is the sender's own name for the group.
	Key string

	source *Source
	report report
}

func (s *Source) group(r report) Group {
	// Two routes can share a group key, so the receiver is part of the name.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %q %s", s.name, r.OrgID, short(r.Receiver), short(r.GroupKey), r.GroupLabels.quoted()))
	g := Group{Name: "alert:" + hex.EncodeToString(sum[:16]), Key: r.GroupKey, source: s, report: r}
	// A resolved alert may concern other groups, so its report is always looked at.
	if !r.acknowledge && !slices.ContainsFunc(r.listed, func(a listing) bool { return a.resolved }) {
		g.Digest = digest(fmt.Append(nil, s.digest, r.content, r.TruncatedAlerts, digestOf(r.listed)))
	}
	return g
}

func digest(data []byte) uint64 {
	sum := sha256.Sum256(data)
	return binary.BigEndian.Uint64(sum[:])
}

// digestOf is the same for the same alerts in any order.
func digestOf(alerts []listing) (sum uint64) {
	for _, a := range alerts {
		sum += a.Mark * (2*uint64(a.severity) + 1)
	}
	return sum
}

func (a instance) identity() string {
	if a.Fingerprint != "" {
		return short(a.Fingerprint)
	}
	return a.Labels.quoted()
}

// longName is the length past which a digest stands for a name, of an alert or of
// a group. Quoted, it could take four times its bytes.
const longName = 64 << 10

func short(name string) string {
	if len(name) <= longName {
		return name
	}
	return fmt.Sprint(digest([]byte(name)))
}

func (l labels) quoted() string {
	if l.size() <= longName {
		return fmt.Sprintf("%q", l)
	}
	var sum uint64
	for name, value := range l {
		sum += digest(fmt.Appendf(nil, "%q %q", short(name), short(value)))
	}
	return fmt.Sprint(sum)
}

func (a instance) occurrence(timeless bool) card.Occurrence {
	identity, start := a.identity(), a.StartsAt
	if timeless {
		start = time.Time{}
	}
	return card.Occurrence{
		Identity: digest([]byte(identity)), Start: max(card.At(start), 0),
		Mark: digest(fmt.Appendf(nil, "%d %s", start.UnixMilli(), identity)),
	}
}

// Identities reads Alertmanager's list of alerts, and returns every identity that
// a report may have given them, in order. muted says whether all are still silenced.
func Identities(list []byte) (all []uint64, muted bool, err error) {
	var parts []part
	err = json.Unmarshal(list, &parts)
	muted = len(parts) > 0
	for _, p := range parts {
		var a struct {
			Labels      labels
			Fingerprint string
			Status      struct{ SilencedBy []string }
		}
		err = cmp.Or(err, json.Unmarshal(p, &a))
		all = append(all, digest([]byte(a.Fingerprint)), digest([]byte(a.Labels.quoted())))
		muted = muted && len(a.Status.SilencedBy) > 0
	}
	slices.Sort(all)
	return all, muted, err
}

// alerts returns the resolved alerts or else the firing ones, oldest first, and each once.
func (r report) alerts(resolved bool) (alerts []listing) {
	seen := map[uint64]bool{}
	for _, a := range r.listed {
		if a.resolved == resolved && !seen[a.Mark] {
			seen[a.Mark], alerts = true, append(alerts, a)
		}
	}
	return alerts
}

// followed parts the alerts that are followed one by one from the rest: the worst,
// and of those the oldest. One that was among them while it fired is so again when it resolves.
func followed(alerts []listing) (named, rest []listing) {
	if len(alerts) <= card.MaxFollowed {
		return alerts, nil
	}
	slices.SortFunc(alerts, func(a, b listing) int {
		return cmp.Or(cmp.Compare(b.severity, a.severity), cmp.Compare(a.startsAt, b.startsAt), cmp.Compare(a.Mark, b.Mark))
	})
	return alerts[:card.MaxFollowed], alerts[card.MaxFollowed:]
}

// Command returns the command for the report. Its errors are *card.FieldError.
func (g Group) Command(client string) (store.ReportAlerts, error) {
	r := g.report
	said := card.AlertReport{Whole: r.whole(), Newest: r.newest()}
	ended, _ := followed(r.alerts(true))
	for _, a := range ended {
		said.Resolved = append(said.Resolved, a.Occurrence)
	}
	live, rest := followed(r.alerts(false))
	said.Firing = make([]card.Firing, len(live), len(live)+1)
	for i, a := range live {
		said.Firing[i] = card.Firing{Occurrence: a.Occurrence, Severity: a.severity, Content: r.content}
	}
	var err error
	if len(live) > 0 {
		g.addDetails(said.Firing, live)
		said.Look = g.look(g.read(live[0]))
		said.Look.Spec.Client = client
		err = said.Look.Spec.Prepare(g.source.settings.To)
	}
	if len(rest) > 0 || !said.Whole {
		said.Firing = append(said.Firing, g.rest(rest, said))
	}
	return store.ReportAlerts{
		// Each of Grafana's organizations has alerts of its own.
		Source: fmt.Sprint(g.source.name, " ", r.OrgID), Group: g.Name, Digest: g.Digest,
		Report: said, LateCopies: !r.timeless, Acknowledge: r.acknowledge,
	}, err
}

// rest stands for some alerts, and for those that the sender cut. It counts as new
// whenever they change, since then one may have joined.
func (g Group) rest(alerts []listing, said card.AlertReport) card.Firing {
	cut := g.report.TruncatedAlerts
	rest := card.Firing{
		Occurrence: card.Occurrence{Identity: restMark, Mark: restMark, Start: said.Newest},
		Rest:       len(alerts) + int(cut), Content: digestOf(alerts) + uint64(cut),
	}
	if said.Look == nil {
		return rest
	}
	rest.Detail = g.detail(instance{})
	if len(alerts) > 0 {
		newest := slices.MaxFunc(alerts, func(a, b listing) int { return cmp.Compare(a.startsAt, b.startsAt) })
		rest.Detail, rest.Severity = g.detail(g.read(newest)), newest.severity
	}
	rest.Detail.Labels = said.Look.Labels
	return rest
}

// CommandAtFormat1 is Command for a cluster that has not been raised.
func (g Group) CommandAtFormat1(client string, now time.Time) (store.ReportSeries, error) {
	// Of a huge group it keeps the oldest, which successive reports agree on.
	marks := func(alerts []listing) (marks []uint64) {
		for _, a := range alerts[:min(len(alerts), card.MaxMarks)] {
			marks = append(marks, a.Mark)
		}
		return marks
	}
	r := g.report
	cmd := store.ReportSeries{Series: g.Name, Live: marks(r.alerts(false)), Gone: marks(r.alerts(true)), Newest: r.listed[len(r.listed)-1].startsAt}
	cmd.Over = len(cmd.Live) == 0 && r.whole()
	later, err := g.Command(client)
	look := later.Report.Look
	if err != nil || look == nil {
		return cmd, err
	}
	spec := look.Describe(later.Report.Firing)
	spec.Alert, spec.HoldFor = &card.Alert{Severity: spec.Alert.Severity}, 0
	if spec.NeedsMembers(look.To) {
		spec.RemindByAudience(look.To)
	}
	if spec.Action != nil {
		matchers := labels{}
		for _, label := range look.Labels {
			matchers[label.Name] = label.Value
		}
		spec.Action.Payload, err = json.Marshal(matchers)
	}
	cmd.Create = &store.Create{ID: card.NewID(now), Spec: *spec, To: look.To}
	return cmd, err
}
