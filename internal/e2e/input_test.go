package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
	"dibs/webhook"
)

// wantRefusal expects an answer with the status, that holds the words.
func wantRefusal(t *testing.T, what string, err error, status int, words string) {
	t.Helper()
	if rig.StatusOf(err) != status || !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want %d and %q", what, err, status, words)
	}
}

func TestInput_BadRequestsAreRefusedAndChangeNothing(t *testing.T) {
	t.Parallel()
	o := openOffice(t, staff(t, 3), "")
	id, node := o.send(view.NewCard{}), o.cluster.Nodes[0]
	events := func() (ids []string) {
		var page view.Page[view.Event]
		o.call(http.MethodGet, "/v1/events", nil, &page)
		return view.Map(page.Items, func(e view.Event) string { return e.Type })
	}
	before := events()

	edge := rig.Client{URL: node.CallbackURL() + "?msg_signature=0&timestamp=1&nonce=1", HTTP: node.HTTP}
	for want, tc := range map[string]struct {
		body   string
		status int
	}{
		"bad_signature": {"<xml><Encrypt>AAAA</Encrypt></xml>", http.StatusForbidden},
		"malformed":     {"<xml><Encrypt>", http.StatusBadRequest},
		"too_large":     {strings.Repeat(" ", webhook.MaxBody+1), http.StatusRequestEntityTooLarge},
	} {
		wantRefusal(t, "a callback", edge.Call(t.Context(), http.MethodPost, "", tc.body, nil), tc.status, want)
	}

	const good = `{"app": "ops", "rule": "claim", "title": "工单", "to": {"users": ["u0001"]}}`
	for field, body := range map[string]string{
		"app":        strings.Replace(good, "ops", "hr", 1),
		"rule":       strings.Replace(good, "claim", "grab", 1),
		"titel":      strings.Replace(good, "title", "titel", 1),
		"to.users":   strings.Replace(good, "u0001", "@all", 1),
		"expires_in": strings.Replace(good, "{", `{"expires_in": "soon", `, 1),
	} {
		wantRefusal(t, body, node.Call(t.Context(), http.MethodPost, "/v1/cards", body, nil), http.StatusUnprocessableEntity, field)
	}
	wantRefusal(t, "half a body", node.Call(t.Context(), http.MethodPost, "/v1/cards", good[:20], nil), http.StatusBadRequest, "JSON")
	stranger := node.Client
	stranger.Token = "guess"
	wantRefusal(t, "a wrong token", stranger.Call(t.Context(), http.MethodPost, "/v1/cards", good, nil), http.StatusUnauthorized, "token")

	wantSame(t, "events", events(), before...)
	o.expect(o.deliver(o.prepare(id, "u0001", "claim").To(node.CallbackURL())), "抢单成功")
}

func TestInput_SlowConnectionsAreCutOffAndHoldUpNoPress(t *testing.T) {
	o := openOffice(t, staff(t, 3), "")
	id, node := o.send(view.NewCard{}), o.cluster.Nodes[0]
	stalled := map[string]net.Conn{}
	for address, path := range map[string]string{node.CallbackAddress: "/callback/" + rig.AppName, node.APIAddress: "/v1/cards"} {
		head := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: dibs\r\nAuthorization: Bearer %s\r\n", path, node.Token)
		for where, sent := range map[string]string{"at once": "", "in its head": head, "in its body": head + "Content-Length: 100\r\n\r\n{"} {
			conn := rig.Must(net.Dial("tcp", address))(t)
			defer conn.Close()
			rig.Must(io.WriteString(conn, sent))(t)
			rig.Check(t, conn.SetReadDeadline(time.Now().Add(rig.Patience)))
			stalled[path+", stalled "+where] = conn
		}
	}

	o.expect(o.deliver(o.prepare(id, "u0001", "claim").To(node.CallbackURL())), "抢单成功")
	var readers sync.WaitGroup
	for name, conn := range stalled {
		readers.Go(func() {
			if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("a request for %s, was never cut off", name)
			}
		})
	}
	t.Parallel() // only now, so that the half minute passes during the tests that run alone
	readers.Wait()
}

func TestInput_BadConfigStopsTheStartAndNamesItsLine(t *testing.T) {
	t.Parallel()
	company := rig.StartCompany(t, wecomsim.Config{}, 1)
	cluster := rig.Prepare(t, rig.Options{Company: company, Nodes: 1})
	node := cluster.Nodes[0]
	good := string(rig.Must(os.ReadFile(node.ConfigPath()))(t))
	saveOnWindows := func(text string) {
		rig.Check(t, node.EditConfig(func(string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }))
	}
	for _, tc := range []struct{ right, wrong, key, expected string }{
		{company.App.AESKey, company.App.AESKey[:42], "apps.ops.aes_key", "43"},
		{"\nagent_id", "\nagentid", "apps.ops.agentid", "agent_id"},
	} {
		bad := strings.Replace(good, tc.right, tc.wrong, 1)
		saveOnWindows(bad)
		line := 1 + slices.IndexFunc(strings.Split(bad, "\n"), func(line string) bool { return strings.Contains(line, strings.TrimSpace(tc.wrong)) })
		r := node.Run(t.Context(), "serve")
		for _, words := range []string{fmt.Sprintf("dibs.toml, line %d:", line), tc.key, tc.expected} {
			if r.Code != 78 || !strings.Contains(r.Stderr, words) {
				t.Errorf("want code 78 and %q, got %d:\n%s", words, r.Code, r.Stderr)
			}
		}
	}

	saveOnWindows(good)
	rig.Check(t, cluster.Start(t.Context()))
	rig.Check(t, company.App.CheckURL(t.Context(), node.CallbackURL()))
}
