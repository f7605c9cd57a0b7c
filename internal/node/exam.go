package node

import (
	"context"
	"slices"
	"strings"
	"time"

	"dibs/cluster"
	"dibs/internal/config"
	"dibs/store"
)

const (
	// A press waits for several syncs in a row, and a heartbeat for one.
	slowSync    = 50 * time.Millisecond
	tooSlowSync = 250 * time.Millisecond
	// Skew moves timers and expiries when the lead changes hands.
	noticeableSkew = 2 * time.Second
	harmfulSkew    = time.Minute
	lowDisk        = 2 << 30
	tooLowDisk     = 256 << 20
	renewWithin    = 30 * 24 * time.Hour
)

// examine runs this node's own checks.
func (n *Node) examine(ctx context.Context, request examRequest) (exam, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	cfg := n.config.Load()
	e := exam{Fingerprint: cfg.Fingerprint(request.Salt), Callbacks: map[string]time.Time{}, Started: n.started, Backups: cfg.Backup.Dir != ""}
	for app := range cfg.Apps {
		e.Callbacks[app] = n.webhook.LastCallback(app)
	}

	e.Keys = n.keyDigests(request.Salt)

	f := &e.Findings
	f.checkFaults(n.cluster.Faults())
	status := n.cluster.Status(ctx)
	f.checkPeers(status, names(cfg.Peers))
	for _, m := range status.Members {
		if m.Name == status.Node && m.Reachable {
			f.checkSelf(m, status.Format)
		}
	}
	for _, port := range []*server{n.callbackPort, n.apiPort} {
		f.checkPort(port.name, port.limit)
		if cert := port.cert.Load(); cert != nil {
			f.checkExpiry(port.name, cert.Leaf.NotAfter, "replace the files named in tls."+port.name+", and run 'systemctl reload dibs'")
		}
	}
	n.checkFile(f, cfg)
	schedule, newest, failure := n.backups.state()
	f.checkBackups(schedule, newest, failure, n.empty())
	*f = append(*f, n.probe(ctx, cfg)...)
	return e, nil
}

// checkPeers reports on the links from this node, which may fail one way only.
func (f *findings) checkPeers(status cluster.Status, listed []string) {
	var reached, unlisted []string
	var worst cluster.Member
	for _, m := range status.Members {
		if !slices.Contains(listed, m.Name) {
			unlisted = append(unlisted, m.Name)
		}
		switch {
		case m.Name == status.Node:
		case !m.Reachable:
			f.fail("peers", "start "+m.Name+", and let this node connect to "+m.Address, "cannot reach %s: %s", m.Name, m.Problem)
		default:
			reached = append(reached, m.Name)
			if m.Skew.Abs() >= worst.Skew.Abs() {
				worst = m
			}
		}
	}
	if len(unlisted) > 0 {
		f.warn("peers", "add them to peers in this node's file, and run 'systemctl reload dibs'",
			"the file does not list %s, so after losing its disk this node might not find the cluster", strings.Join(unlisted, ", "))
	}
	if len(reached) == 0 {
		return
	}
	f.ok("peers", "reaches %s", strings.Join(reached, ", "))
	const cure = "have every machine take its time from one NTP server, as with chrony"
	switch skew := worst.Skew.Abs().Round(time.Millisecond); {
	case skew > harmfulSkew:
		f.fail("clock", cure, "differs from that of %s by %s", worst.Name, skew)
	case skew > noticeableSkew:
		f.warn("clock", cure, "differs from that of %s by %s", worst.Name, skew)
	default:
		f.ok("clock", "agrees with the others to within %s", noticeableSkew)
	}
}

func (f *findings) checkSelf(self cluster.Member, formatInUse int) {
	if self.Ready {
		f.ok("member", "%s, version %s", self.Role, self.Version)
	} else {
		f.fail("member", "start the other nodes; if most are gone for good, see 'dibs recover --help'", "not ready: %s", self.Problem)
	}
	if formatInUse < store.Format {
		f.warn("format", "once every node is upgraded, run 'dibs member raise-format'", "supports format %d, and the cluster still uses %d", store.Format, formatInUse)
	}

	const fasterDisk = "put the data folder on a local SSD that nothing else keeps busy"
	switch latency := self.SyncLatency.Round(100 * time.Microsecond); {
	case latency > tooSlowSync:
		f.fail("sync", fasterDisk, "a write takes %s, enough to cause elections and late answers", latency)
	case latency > slowSync:
		f.warn("sync", fasterDisk, "a write takes %s", latency)
	default:
		f.ok("sync", "a write takes %s", latency)
	}

	const moreRoom = "free some space; 'dibs purge --older-than' makes room for new cards, and 'dibs compact' gives it back to the file system"
	switch free := self.FreeBytes; {
	case self.ShortDisk:
		f.fail("disk", moreRoom, "only %d MiB free, which is below the reserve, so new cards are refused", free>>20)
	case free < tooLowDisk:
		f.fail("disk", moreRoom, "only %d MiB free; the node stops when it is full", free>>20)
	case free < lowDisk:
		f.warn("disk", moreRoom, "only %d MiB free", free>>20)
	default:
		f.ok("disk", "%d GiB free", free>>30)
	}
	f.checkExpiry("peer", self.CertificateExpires, "run 'dibs init --out DIR --renew', copy node.crt and node.key to the node, and run 'systemctl reload dibs'")
}

func (f *findings) checkExpiry(port string, expires time.Time, cure string) {
	check, date := "certificate:"+port, expires.Format(time.DateOnly)
	switch left := time.Until(expires); {
	case left <= 0:
		f.fail(check, cure, "expired on %s", date)
	case left < renewWithin:
		f.warn(check, cure, "expires on %s", date)
	default:
		f.ok(check, "valid until %s", date)
	}
}

// checkFile compares the file on disk with the running settings, so that the
// next restart brings no surprise.
func (n *Node) checkFile(f *findings, running *config.Config) {
	for _, warning := range running.Warnings {
		problem, cure, _ := strings.Cut(warning.Message, "; ")
		f.warn("config", cure, "%s: %s", warning.Key, problem)
	}
	onDisk, err := LoadConfig(running.Path)
	if err == nil {
		err = CheckCertificates(onDisk)
	}
	if err != nil {
		f.fail("config", "mend the file, and run 'systemctl reload dibs'", "this node would not start again: %v", err)
	} else if err := n.reloadFailure(); err != nil {
		f.fail("config", "mend the cause if you have not, and run 'systemctl reload dibs'", "the last reload was refused: %v", err)
	} else if keys := needRestart(n.first, onDisk); len(keys) > 0 {
		f.warn("config", "run 'systemctl restart dibs' on this node", "changed since the start: %s", strings.Join(keys, ", "))
	} else if keys := running.Changes(onDisk); len(keys) > 0 {
		f.warn("config", "run 'systemctl reload dibs' on this node", "changed since the last reload: %s", strings.Join(keys, ", "))
	}
}

func (f *findings) checkBackups(schedule config.Backup, newest time.Time, failure error, empty bool) {
	switch {
	case schedule.Dir == "":
	case failure != nil:
		f.fail("backup", "make sure that the node's user can write to "+schedule.Dir+", and that it has room", "the last one failed: %v", failure)
	case newest.IsZero():
		f.warn("backup", "look again once it has had time to finish", "the first one has not been taken yet")
	case empty:
		f.ok("backup", "the last was taken %s ago; the next waits until there are cards", since(newest))
	case time.Since(newest) > 2*schedule.Every+backupRetry:
		f.warn("backup", "check that "+schedule.Dir+" is not a hung mount", "the last was taken %s ago", since(newest))
	default:
		f.ok("backup", "the last was taken %s ago", since(newest))
	}
}
