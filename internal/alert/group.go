package alert

import (
	"crypto/sha256"
	"dibs/internal/card"
	"dibs/store"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// Group is what one report says of one group of alerts.
type Group struct {
	// Name tells the group from all others.
	Name string
	// Digest is the same for reports that say the same of what fires.
	Digest uint64
	// Key is the sender's own name for the group.
	Key string

	source   *Source
	report   report
	firing   []card.Firing
	resolved []card.Occurrence
}

func (s *Source) group(r report) Group {
	// Two routes can share a group key, so the receiver is part of the name.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %q %q", s.name, r.OrgID, r.Receiver, r.GroupKey, r.GroupLabels))
	g := Group{Name: "alert:" + hex.EncodeToString(sum[:16]), Key: r.GroupKey, source: s, report: r}
	var said []byte
	for _, a := range r.Alerts {
		o := a.occurrence(r)
		if a.Status == resolved {
			g.resolved = append(g.resolved, o)
			continue
		}
		f := card.Firing{Occurrence: o, Severity: card.SeverityOf(a.Labels["severity"]), Content: r.content}
		g.firing = append(g.firing, f)
		said = append(binary.BigEndian.AppendUint64(said, f.Mark^f.Content), byte(f.Severity))
	}
	// A resolved alert may concern other groups, so its report is always looked at.
	if len(g.resolved) == 0 && !r.acknowledge {
		g.Digest = digest(said)
	}
	return g
}

func digest(data []byte) uint64 {
	sum := sha256.Sum256(data)
	return binary.BigEndian.Uint64(sum[:])
}

func (a instance) identity() string {
	if a.Fingerprint != "" {
		return a.Fingerprint
	}
	return fmt.Sprintf("%q", a.Labels)
}

func identityDigest(org int64, identity string) uint64 {
	return digest(fmt.Appendf(nil, "%d %s", org, identity))
}

func (a instance) occurrence(r report) card.Occurrence {
	identity, start := a.identity(), a.StartsAt
	if r.timeless {
		start = time.Time{}
	}
	return card.Occurrence{
		Identity: identityDigest(r.OrgID, identity), Start: max(card.At(start), 0),
		Mark: digest(fmt.Appendf(nil, "%d %s", start.UnixMilli(), identity)),
	}
}

// Identities reads Alertmanager's list of alerts, and returns every identity that
// a report may have given them, in order. muted says whether all are still silenced.
func Identities(list []byte) (all []uint64, muted bool, err error) {
	var alerts []struct {
		Labels      labels
		Fingerprint string
		Status      struct{ SilencedBy []string }
	}
	err = json.Unmarshal(list, &alerts)
	muted = len(alerts) > 0
	for _, a := range alerts {
		all = append(all, identityDigest(0, a.Fingerprint), identityDigest(0, instance{Labels: a.Labels}.identity()))
		muted = muted && len(a.Status.SilencedBy) > 0
	}
	slices.Sort(all)
	return all, muted, err
}

// Command returns the command for the report. Its errors are *card.FieldError.
func (g Group) Command(client string) (store.ReportAlerts, error) {
	r := g.report
	cmd := store.ReportAlerts{
		Source: g.source.name, Group: g.Name, Digest: g.Digest, LateCopies: !r.timeless, Acknowledge: r.acknowledge,
		Report: card.AlertReport{Firing: slices.Clone(g.firing), Resolved: g.resolved, Whole: r.whole(), Newest: r.newest()},
	}
	live := r.Alerts.Firing()
	if len(live) == 0 {
		return cmd, nil
	}
	g.addDetails(cmd.Report.Firing, live)
	cmd.Report.Look = g.look(live)
	cmd.Report.Look.Spec.Client = client
	return cmd, cmd.Report.Look.Spec.Prepare(g.source.settings.To)
}

// CommandAtFormat1 is Command for a cluster that has not been raised.
func (g Group) CommandAtFormat1(client string, now time.Time) (store.ReportSeries, error) {
	later, err := g.Command(client)
	r, alerts := g.report, g.report.Alerts
	cmd := store.ReportSeries{Series: g.Name, Over: len(g.firing) == 0 && r.whole(), Newest: card.At(alerts[len(alerts)-1].StartsAt)}
	// Of a huge group it keeps the oldest, which successive reports agree on.
	for _, a := range g.firing[:min(len(g.firing), card.MaxMarks)] {
		cmd.Live = append(cmd.Live, a.Mark)
	}
	for _, o := range g.resolved[:min(len(g.resolved), card.MaxMarks)] {
		cmd.Gone = append(cmd.Gone, o.Mark)
	}
	look := later.Report.Look
	if err != nil || look == nil {
		return cmd, err
	}
	spec := look.Describe(later.Report.Firing)
	spec.Alert, spec.HoldFor = &card.Alert{Severity: spec.Alert.Severity}, 0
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
