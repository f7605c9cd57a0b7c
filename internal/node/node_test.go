package node

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"dibs/cluster"
)

func TestNode_HealthWithoutALeader(t *testing.T) {
	n := newNodes(t, 3)[0]
	n.start()
	get := func(address, path string) (int, string) {
		return fetch(t, must(http.NewRequest(http.MethodGet, "http://"+address+path, nil)))
	}
	eventually(t, func() error {
		if status, body := get(n.place.APIAddress(), "/readyz"); status != 503 || !strings.Contains(body, "waiting for n2") {
			return fmt.Errorf("the API port's /readyz: %d %s", status, body)
		}
		return nil
	})
	for path, want := range map[string]int{"/livez": 200, "/readyz": 503, "/metrics": 404, "/v1/status": 404} {
		if status, body := get(n.place.CallbackAddress(), path); status != want || strings.Contains(body, "n2") {
			t.Errorf("the public port's %s: %d %q; want %d and no inner detail", path, status, body, want)
		}
	}
}

func TestNode_BusyPortNamesTheKeyAndFreesTheRest(t *testing.T) {
	n := newNodes(t, 1)[0]
	busy := must(net.Listen("tcp", n.place.PeerAddress()))
	_, err := Open(must(LoadConfig(n.path)), Options{Log: io.Discard})
	wantText(t, fmt.Sprint(err), "listen.peer", n.place.PeerAddress())
	busy.Close()
	n.start()
}

func TestNode_RollingRestartFailsNoPress(t *testing.T) {
	nodes := newNodes(t, 3)
	_, app := addApp(t, nodes)
	startAll(nodes...)
	const vote = `{"app": "ops", "rule": "poll", "title": "t", "to": {"everyone": true}}`
	if status, body := nodes[0].call(nodes[0].adminToken(), "/v1/cards", vote); status != 201 {
		t.Fatal(status, body)
	}
	eventually(t, func() error {
		if app.Sent() == 0 {
			return errors.New("the card was not sent")
		}
		return nil
	})

	var pressers sync.WaitGroup
	var stop atomic.Bool
	var answered atomic.Int32
	task := app.TaskIDs()[0]
	sent, _ := app.Copy(task, "u0001")
	for _, press := range must(app.PrepareAll(task, []string{"u0001", "u0002", "u0003", "u0004"}, sent.Keys()[0])) {
		pressers.Go(func() {
			for !stop.Load() {
				if reply := press.Once().Deliver(t.Context()); reply.Err != nil || reply.Status != 200 {
					t.Errorf("a press got status %d and %v", reply.Status, reply.Err)
					return
				}
				answered.Add(1)
			}
		})
	}
	defer pressers.Wait()
	defer stop.Store(true)
	for _, n := range nodes {
		eventually(t, func() error { return n.cluster.Membership.TransferLeadership(t.Context(), n.place.Name) })
		before := answered.Load()
		n.stop()
		if answered.Load() == before {
			t.Errorf("no press was answered while %s stopped", n.place.Name)
		}
		startAll(n)
	}
}

func TestNode_ReloadRotatesTokensAndSurvivesBadFiles(t *testing.T) {
	n := newNodes(t, 1)[0]
	n.append("[clients.ci]\nrole = \"read\"\ntoken = \"first-token\"")
	startAll(n)
	wantAccess := func(want map[string]int) {
		t.Helper()
		for token, status := range want {
			if got, _ := n.call(token, "/v1/cards", ""); got != status {
				t.Errorf("%s gets %d, want %d", token, got, status)
			}
		}
	}

	n.replace(`token = "first-token"`, "token = \"second-token\"\nprevious_token = \"first-token\"")
	if err := n.Reload(); err != nil {
		t.Fatal(err)
	}
	wantAccess(map[string]int{"first-token": 200, "second-token": 200, "third-token": 401})

	n.replace("second-token", "third-token")
	n.append("colour = 1")
	wantText(t, fmt.Sprint(n.Reload()), "clients.ci.colour: unknown key")
	n.replace("colour = 1", "")
	certFile := n.first.TLS.Peer.CertFile
	if err := os.Truncate(certFile, 10); err != nil {
		t.Fatal(err)
	}
	wantText(t, fmt.Sprint(n.Reload()), certFile)
	wantAccess(map[string]int{"second-token": 200, "third-token": 401})
	_, metrics := n.call("", "/metrics", "")
	wantText(t, metrics, "dibs_config_last_reload_successful 0")

	if err := Folder(filepath.Dir(filepath.Dir(n.path))).Renew([]string{"n1"}); err != nil {
		t.Fatal(err)
	}
	n.replace("name =", "log.format = \"json\"\nname =")
	if err := n.Reload(); err != nil {
		t.Fatal(err)
	}
	wantAccess(map[string]int{"second-token": 401, "third-token": 200})
	wantText(t, n.log.String(), "the old settings are still running", "only after a restart", "keys=[log.format]")
	if strings.Contains(n.log.String(), "-token") {
		t.Errorf("a token is in the log:\n%s", &n.log)
	}
}

func TestNode_ReloadSwapsTheHTTPSCertificate(t *testing.T) {
	n := newNodes(t, 1)[0]
	ca := must(cluster.NewAuthority(time.Now()))
	issue := func(name string) {
		cert, key, err := ca.Issue(name, time.Now())
		if err := errors.Join(err, os.WriteFile(filepath.Join(filepath.Dir(n.path), "web.pem"), append(cert, key...), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	wantServed := func(name string) {
		t.Helper()
		for _, address := range []string{n.place.CallbackAddress(), n.place.APIAddress()} {
			conn := must(tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true}))
			if got := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; got != name {
				t.Errorf("%s serves the %s certificate, want the %s", address, got, name)
			}
			conn.Close()
		}
	}
	n.append(`tls.api = { cert_file = "web.pem", key_file = "web.pem" }`)
	n.append(`tls.callback = { cert_file = "web.pem", key_file = "web.pem" }`)
	issue("old")
	n.start()
	issue("new")
	wantServed("old")
	if err := n.Reload(); err != nil {
		t.Fatal(err)
	}
	wantServed("new")
}

func TestNode_MetricsShowTheQueueAndBackups(t *testing.T) {
	nodes := newNodes(t, 1)
	n := nodes[0]
	addApp(t, nodes)
	n.append("[backup]\ndir = \"backups\"")
	startAll(n)
	n.call(n.adminToken(), "/v1/queue/app:ops/pause", "{}")
	n.call(n.adminToken(), "/v1/cards", `{"app": "ops", "rule": "claim", "title": "t", "to": {"users": ["u0001"]}}`)
	var metrics string
	eventually(t, func() error {
		_, metrics = n.call("", "/metrics", "")
		for _, zero := range []string{"dibs_backup_last_success_timestamp_seconds 0\n", `dibs_queue_oldest_job_age_seconds{destination="app:ops"} 0` + "\n"} {
			if strings.Contains(metrics, zero) {
				return errors.New(zero)
			}
		}
		return nil
	})
	wantText(t, metrics, "dibs_cards_stored 1\n", "dibs_cards_stale 0\n", "dibs_raft_is_leader 1\n", "dibs_backup_interval_seconds 86400\n",
		`dibs_queue_waiting_jobs{destination="app:ops"} 1`, `dibs_queue_paused{destination="app:ops"} 1`, `dibs_queue_dead_jobs{destination="app:ops"} 0`)

	backup := must(os.Open(must(filepath.Glob(filepath.Join(n.first.Backup.Dir, "*.backup")))[0]))
	defer backup.Close()
	if info, err := cluster.VerifyBackup(backup, t.TempDir()); err != nil || info.Unconfirmed {
		t.Errorf("the scheduled backup: %+v, %v", info, err)
	}
}

func TestNode_TellsSystemd(t *testing.T) {
	address := &net.UnixAddr{Net: "unixgram", Name: filepath.Join(t.TempDir(), "s")}
	systemd := must(net.ListenUnixgram("unixgram", address))
	defer systemd.Close()
	t.Setenv("NOTIFY_SOCKET", address.Name)
	t.Setenv("WATCHDOG_USEC", "600000")
	t.Setenv("WATCHDOG_PID", "")
	await := func(state string) {
		t.Helper()
		_ = systemd.SetDeadline(time.Now().Add(30 * time.Second))
		for message := make([]byte, 100); !strings.HasPrefix(string(message), state); {
			if _, err := systemd.Read(message); err != nil {
				t.Fatalf("waiting for %s: %v", state, err)
			}
		}
	}
	n := newNodes(t, 1)[0]
	n.start()
	await("READY=1")
	await("WATCHDOG=1")
	_ = n.Reload()
	await("RELOADING=1\nMONOTONIC_USEC=")
	await("READY=1")
	n.stop()
	await("STOPPING=1")
}

func TestLoadConfig_BlamesTheLineOfATemplate(t *testing.T) {
	nodes := newNodes(t, 1)
	addApp(t, nodes)
	n := nodes[0]
	n.append("[alerts.prod]\napp = \"ops\"\nto.everyone = true\ntitle = \"{{ shout .Status }}\"")
	_, err := LoadConfig(n.path)
	last := strings.Count(string(must(os.ReadFile(n.path))), "\n")
	wantText(t, fmt.Sprint(err), fmt.Sprintf("line %d: alerts.prod.title: ", last), "shout")
}
