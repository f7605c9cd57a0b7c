package node

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"dibs/cluster"
	"dibs/internal/config"
	"dibs/internal/view"
	"dibs/store"
	"dibs/store/queue"
)

func describe(t *testing.T, list []view.Finding) string {
	t.Helper()
	var text strings.Builder
	for _, f := range list {
		if (f.Fix == "") != (f.Level == view.OK) {
			t.Errorf("every fault, and nothing else, needs a fix: %+v", f)
		}
		fmt.Fprintf(&text, "%s [%s] %s: %s => %s\n", f.Level, f.Node, f.Check, f.Message, f.Fix)
	}
	return text.String()
}

func TestNode_DoctorChecksFromEveryNode(t *testing.T) {
	nodes := newNodes(t, 3)
	sim, app := addApp(t, nodes)
	erp := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the check reached the backend's handler: %s %s", r.Method, r.URL)
	}))
	defer erp.Close()
	for _, n := range nodes {
		n.append(fmt.Sprintf("[backends.erp]\nurl = %q\nsecret = \"whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz\"", erp.URL+"/hook?key=url-secret"))
	}
	startAll(nodes...)
	report := describe(t, nodes[0].Doctor(t.Context()))
	wantText(t, report, "ok [] config: the same on 3 nodes", "warn [] callback:ops: none has arrived", "warn [] backup: no node",
		"ok [n1] app:ops", "ok [n2] app:ops", "ok [n3] backend:erp", "ok [n3] peers: reaches n1, n2", "ok [n2] clock", "ok [n2] certificate:peer")

	if err := app.CheckURL(t.Context(), "http://"+nodes[1].place.CallbackAddress()+"/callback/ops"); err != nil {
		t.Fatal(err)
	}
	sim.DistrustIPs("192.0.2.2")
	erp.Close()
	nodes[2].replace(app.Secret, "wrong-secret")
	if err := nodes[2].Reload(); err != nil {
		t.Fatal(err)
	}
	nodes[0].append("attempts = 3")
	nodes[1].append("attempts = 0")
	report = describe(t, nodes[0].Doctor(t.Context()))
	wantText(t, report,
		"ok [] callback:ops: last arrived at n2",
		"ok [n1] app:ops",
		"fail [n2] app:ops: user/get: WeCom error 60020: WeCom does not trust the address 192.0.2.2 => add this node's public address",
		"fail [n3] app:ops: gettoken: WeCom error 40001",
		"fail [] config: n1 and n3 differ in apps.ops.secret =>",
		"warn [n1] config: changed since the last reload: backends.erp.attempts",
		"fail [n2] config: this node would not start again",
		"fail [n1] backend:erp: cannot be reached")
	for _, secret := range []string{app.Secret, "wrong-secret", "url-secret"} {
		if strings.Contains(report, secret) {
			t.Errorf("%s shows in:\n%s", secret, report)
		}
	}

	nodes[2].stop()
	wantText(t, describe(t, nodes[0].Doctor(t.Context())), "fail [n3] member: does not answer", "fail [n2] peers: cannot reach n3")
}

func TestFindings_Thresholds(t *testing.T) {
	self := func(latency time.Duration, free int64, certificate time.Duration) func(*findings) {
		return func(f *findings) {
			f.checkSelf(cluster.Member{Ready: true, SyncLatency: latency, FreeBytes: free, CertificateExpires: time.Now().Add(certificate)}, store.Format)
		}
	}
	peer := func(skew time.Duration, listed ...string) func(*findings) {
		return func(f *findings) {
			f.checkPeers(cluster.Status{Node: "n1", Members: []cluster.Member{{Name: "n1"}, {Name: "n2", Reachable: true, Skew: skew}}}, listed)
		}
	}
	backups := func(age time.Duration, failure error) func(*findings) {
		return func(f *findings) {
			f.checkBackups(config.Backup{Dir: "b", Every: time.Hour}, time.Now().Add(-age), failure, false)
		}
	}
	queued := func(q queue.State, oldest time.Duration) func(*findings) {
		return func(f *findings) { f.checkQueues([]queueState{{q, "app:ops", oldest}}, 0) }
	}
	const month = 31 * 24 * time.Hour
	for _, tc := range []struct {
		check func(*findings)
		want  []string
	}{
		{self(5*time.Millisecond, 10<<30, month), []string{"ok [] sync", "ok [] disk", "ok [] certificate:peer"}},
		{self(60*time.Millisecond, 1<<30, month/2), []string{"warn [] sync", "warn [] disk", "warn [] certificate:peer"}},
		{self(time.Second, 1<<20, -time.Second), []string{"fail [] sync", "fail [] disk", "fail [] certificate:peer"}},
		{peer(-3*time.Second, "n1", "n2"), []string{"warn [] clock: differs from that of n2 by 3s"}},
		{peer(time.Hour, "n1"), []string{"fail [] clock", "warn [] peers: the file does not list n2"}},
		{backups(time.Hour, nil), []string{"ok [] backup"}},
		{backups(3*time.Hour, nil), []string{"warn [] backup"}},
		{backups(time.Hour, errors.New("no room")), []string{"fail [] backup: the last one failed: no room"}},
		{queued(queue.State{Paused: true, Dead: 2}, 0), []string{"warn [] queue: app:ops is paused", "app:ops has 2 dead jobs"}},
		{queued(queue.State{Trouble: queue.Trouble{Since: 1, Node: "n2", Error: "60020"}}, 0), []string{"fail [] queue", "last from n2: 60020"}},
		{queued(queue.State{Waiting: 1}, time.Hour), []string{"warn [] queue: app:ops has a job that has waited 1h"}},
	} {
		var f findings
		tc.check(&f)
		wantText(t, describe(t, f), tc.want...)
	}
}
