package cluster

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"dibs/store"
)

// leaderlessChecks is how many times in a row a running node must have found no leader before
// it takes its cluster for gone. They are counted, so that a pause is not taken for time.
const leaderlessChecks = 4

// recovery is what the step of a lineage says of the recovery that added it.
type recovery struct {
	at    time.Time
	index uint64 // the last entry that it kept
}

func (r recovery) step() string {
	return fmt.Sprintf("%s.%d.%d", randomID(), r.at.UnixMilli(), r.index)
}

func recoveryOf(step string) recovery {
	var r recovery
	var millis int64
	_, facts, _ := strings.Cut(step, ".")
	if _, err := fmt.Sscanf(facts, "%d.%d", &millis, &r.index); err != nil {
		// The first release recorded neither.
		return recovery{at: time.Now().Add(-time.Minute), index: ^uint64(0)}
	}
	r.at = time.UnixMilli(millis)
	return r
}

// stopIfSuperseded stops a node that was left out of a recovery. With another like it, it
// would make a second cluster that decides the same cards.
//
// But the recovery may be the mistake. So a cluster that has had a leader since goes on, and
// one that holds decisions which the recovery lacks is given the time to elect one.
func (j *joiner) stopIfSuperseded(answers []Answer[hello]) bool {
	r := j.replica
	lineage, led, held := r.lineage(), r.witness.lastLed(), r.held()
	var recovered *hello
	for _, a := range answers {
		switch peer := a.Value; {
		case supersedes(peer.Lineage, lineage):
			recovered = &peer
		case a.Err == nil && slices.Equal(peer.Lineage, lineage):
			if peer.CaughtUp {
				peer.Led = time.Now()
			}
			led, held = slices.MaxFunc([]time.Time{led, peer.Led}, time.Time.Compare), max(held, peer.Applied, peer.Held)
		}
	}
	if recovered == nil {
		return false
	}
	from := recoveryOf(recovered.Lineage[len(lineage)])
	if led.After(from.at) || j.leaderless < leaderlessChecks && (r.witness.sure.Load() || held > from.index) {
		return false
	}
	r.fail(&DismissedError{Reason: fmt.Sprintf(
		"the cluster was recovered without this node, as %[1]s reports (if that was a mistake, stop %[1]s and start this node again as it is)", recovered.Name)})
	return true
}

// checkRivals reports any other cluster that has a leader. Only the operator can say which
// of the two to keep, so no node that holds a card stops.
func (j *joiner) checkRivals() {
	r := j.replica
	var usurped *error
	for _, rival := range r.witness.recentStrangers() {
		if len(r.lineage()) == 0 || slices.EqualFunc(rival.Lineage, r.lineage(), sameButForSkips) {
			continue
		}
		// That cluster counts on this node, and this one has nobody else.
		astray := len(r.servers()) == 1 && len(rival.Members) > 1 && slices.Contains(rival.Members, j.self.Name)
		wasRecovered, isUsed := len(r.lineage()) > 1, j.hasDecided()
		if astray && !wasRecovered && !isUsed {
			r.dismiss(&DismissedError{Reason: fmt.Sprintf(
				"this node has founded an empty cluster of its own, but it belongs to that of %s, at %s", rival.Name, rival.Address)})
			return
		}
		if !rival.Led {
			continue
		}
		text := fmt.Sprintf("two clusters are running: this one, of %s, and one of %s, in which %s answers at %s",
			strings.Join(r.servers().names(), ", "), strings.Join(rival.Members, ", "), rival.Name, rival.Address)
		if !slices.ContainsFunc(r.Faults(), func(f Fault) bool { return f.Kind == OtherCluster }) {
			_ = r.witness.save() // that this cluster had a leader now; a failure stops the node
		}
		r.faults.report(OtherCluster, rival.Name, text)
		// A survivor that is in use must not lose its presses to old nodes that have turned up.
		if astray && (!wasRecovered || !isUsed) {
			usurped = new(fmt.Errorf("%s; that one counts on this node, so send presses there", text))
		}
	}
	j.usurped.Store(usurped)
}

// hasDecided reports whether any card has been made or changed since this history began.
func (j *joiner) hasDecided() bool {
	if j.replica.applied() < j.replica.held() { // The rest of the log may hold a card.
		return true
	}
	decided := true // A store that cannot be read is not known to be unused.
	_ = j.replica.Store().View(func(tx *store.Tx) error {
		summary := tx.Summary()
		decided = summary.LastEvent > 0
		if decided && len(j.replica.lineage()) > 1 {
			for last := range tx.Events(summary.LastEvent - 1) {
				decided = last.At > summary.Epoch
			}
		}
		return nil
	})
	return decided
}

// ledClusters counts the different clusters, among those that answered, that have a leader.
func ledClusters(answers []Answer[hello]) int {
	var lineages []string
	for _, a := range answers {
		if a.Value.CaughtUp && len(a.Value.Lineage) > 0 {
			lineages = append(lineages, withoutSuffix(a.Value.Lineage[len(a.Value.Lineage)-1]))
		}
	}
	slices.Sort(lineages)
	return len(slices.Compact(lineages))
}
