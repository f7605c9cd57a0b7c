package node

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"dibs/internal/e2e/rig"
	"dibs/internal/wecomsim"
)

const claimFor = `{"app": "ops", "rule": "claim", "title": "工单", "to": {"users": [%q]}}`

// sendClaim returns the card's id once it is on a phone.
func (n *testNode) sendClaim(app *wecomsim.App, user string) string {
	n.t.Helper()
	status, body := n.call(n.adminToken(), "/v1/cards", fmt.Sprintf(claimFor, user))
	if status != http.StatusCreated {
		n.t.Fatalf("a new card got %d %s", status, body)
	}
	_, id, _ := strings.Cut(body, `"id":"`)
	id, _, _ = strings.Cut(id, `"`)
	must(rig.Await(n.t.Context(), &app.Board, id, user))
	return id
}

func (n *testNode) wantWin(app *wecomsim.App, id, user string) {
	n.t.Helper()
	shown, _ := app.Copy(id, user)
	wantText(n.t, must(app.Press(n.t.Context(), id, user, shown.Keys()[0])).Text(), "抢单成功")
}

// hold opens a connection, sends it a text, and leaves it open.
func hold(t *testing.T, address, text string) net.Conn {
	conn := must(net.Dial("tcp", address))
	t.Cleanup(func() { conn.Close() })
	must(io.WriteString(conn, text))
	return conn
}

func wantOK(t *testing.T, conn net.Conn) {
	t.Helper()
	wantText(t, must(bufio.NewReaderSize(conn, 256).ReadString('\n')), "200 OK")
}

func TestNode_IdleConnectionsGiveWayOnBothPorts(t *testing.T) {
	nodes := newNodes(t, 1)
	n, user := nodes[0], wecomsim.Crowd(1)[0].ID
	_, app := addApp(t, nodes)
	startAll(n)
	flood := min(9000, connectionLimit()+100)
	for _, address := range []string{n.place.CallbackAddress(), n.place.APIAddress()} {
		var conns []net.Conn
		for range flood {
			conn := hold(t, address, "GET /livez HTTP/1.1\r\nHost: dibs\r\n\r\n")
			wantOK(t, conn)
			conns = append(conns, conn)
		}
		n.wantWin(app, n.sendClaim(app, user), user)
		for _, conn := range conns {
			conn.Close()
		}
	}
	wantText(t, describe(t, n.Doctor(t.Context())), "warn [n1] port:callback: was full", "warn [n1] port:api: was full")
}

func TestLimitListener_EvictsOnlyConnectionsWithoutARequest(t *testing.T) {
	t.Parallel()
	l := newLimitListener(must(net.Listen("tcp", "127.0.0.1:0")), 2)
	entered, finish := make(chan struct{}), make(chan struct{})
	server := &http.Server{ConnState: l.track, Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		entered <- struct{}{}
		<-finish
	})}
	go server.Serve(l) //nolint:errcheck // It ends when it is closed.
	defer server.Close()
	const request = "GET / HTTP/1.1\r\nHost: dibs\r\n\r\n"
	busy := hold(t, l.Addr().String(), request)
	<-entered
	slow := hold(t, l.Addr().String(), request[:10])
	hold(t, l.Addr().String(), request)
	<-entered
	if _, err := io.ReadAll(slow); err != nil && !strings.Contains(err.Error(), "reset") {
		t.Errorf("the connection with half its headers: %v", err)
	}

	waiting := hold(t, l.Addr().String(), request)
	eventually(t, func() error {
		var f findings
		if f.checkPort("api", l); !strings.Contains(describe(t, f), "fail [] port:api") {
			return fmt.Errorf("the full port is reported as %+v", f)
		}
		return nil
	})
	close(finish)
	<-entered
	for _, conn := range []net.Conn{busy, waiting} {
		wantOK(t, conn)
	}
}

func TestNode_DoctorNamesANodeThatCannotVerifyCallbacks(t *testing.T) {
	nodes := newNodes(t, 3)
	_, app := addApp(t, nodes)
	nodes[0].replace(app.Token, "stale")
	nodes[2].replace(fmt.Sprintf("token = %q", app.Token), fmt.Sprintf("token = \"next\"\nprevious_token = %q", app.Token))
	startAll(nodes...)
	rig.Check(t, app.CheckURL(t.Context(), "http://"+nodes[1].place.CallbackAddress()+"/callback/ops"))
	report := describe(t, nodes[0].Doctor(t.Context()))
	wantText(t, report, "fail [] callback:ops: n1 cannot verify the callbacks that n2 can")
	if strings.Contains(report, "n3 cannot verify") {
		t.Errorf("a node in the middle of a rotation is blamed:\n%s", report)
	}
}

func TestNode_TellsAScopedClientNothingOutsideItsScope(t *testing.T) {
	nodes := newNodes(t, 2)
	sim, app := addApp(t, nodes)
	nowhere := "http://" + rig.FreeAddress(t)
	for i, n := range nodes {
		n.append(fmt.Sprintf(`[apps.hidden-app]
corp_id = %[1]q
agent_id = 7
secret = "wrong-%[2]d"
token = %[3]q
aes_key = %[4]q
api_url = %[5]q
forward_url = %[5]q
[bots.hidden-bot]
bot_id = "b"
secret = "s"
url = "ws%[6]s"
[backends.hidden-backend]
url = %[5]q
secret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz"
[clients.hidden-client]
role = "send"
token = "${UNEXPANDED}"
[clients.watcher]
role = "read"
token = "token-of-watcher"
apps = ["ops"]`, sim.CorpID(), i, app.Token, app.AESKey, nowhere, strings.TrimPrefix(nowhere, "http")))
	}
	startAll(nodes...)
	n := nodes[0]
	for _, destination := range []string{"app:ops", "backend:hidden-backend"} {
		if status, body := n.call(n.adminToken(), "/v1/queue/"+destination+"/pause", "{}"); status != http.StatusOK {
			t.Fatalf("pause: %d %s", status, body)
		}
	}
	for path, own := range map[string][]string{"/v1/doctor": {"app:ops is paused", "callback:ops", `"check":"disk"`}, "/v1/status": {"app:ops"}} {
		_, whole := n.call(n.adminToken(), path, "")
		wantText(t, whole, "hidden-app", "hidden-bot", "hidden-backend")
		_, scoped := n.call("token-of-watcher", path, "")
		if wantText(t, scoped, own...); strings.Contains(scoped, "hidden") || strings.Contains(scoped, nowhere[len("http://"):]) {
			t.Errorf("%s: %s", path, scoped)
		}
	}
}

func TestNode_BelowItsReserveRefusesOnlyNewCards(t *testing.T) {
	nodes := newNodes(t, 1)
	n, user := nodes[0], wecomsim.Crowd(1)[0].ID
	n.append("retention = \"1s\"\n")
	_, app := addApp(t, nodes)
	n.append(fmt.Sprintf("[alerts.prod]\napp = \"ops\"\nto.users = [%q]", user))
	startAll(n)
	id := n.sendClaim(app, user)
	n.stop()
	n.replace(`retention = "1s"`, "retention = \"1s\"\ndisk_reserve_mib = 1000000000")
	startAll(n)

	const firing = `{"groupKey": "g", "status": "firing", "alerts": [{"status": "firing", "labels": {"alertname": "Down"}, "startsAt": "2026-01-01T00:00:00Z"}]}`
	for path, body := range map[string]string{"/v1/cards": fmt.Sprintf(claimFor, user), "/v1/alerts/prod": firing} {
		if status, answer := n.call(n.adminToken(), path, body); status != http.StatusServiceUnavailable || !strings.Contains(answer, "dibs purge") {
			t.Errorf("%s: %d %s", path, status, answer)
		}
	}
	eventually(t, func() error {
		if count, _ := n.lingering(); count != 1 {
			return fmt.Errorf("%d cards are older than the retention", count)
		}
		return nil
	})
	wantText(t, describe(t, n.Doctor(t.Context())), "fail [n1] disk", "new cards are refused", "warn [] retention: 1 cards", id)
	n.wantWin(app, id, user)
	if status, _ := n.call(n.adminToken(), "/v1/backup", ""); status != http.StatusOK {
		t.Errorf("a backup: %d", status)
	}
}
