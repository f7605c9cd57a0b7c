package webhook_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"dibs/internal/press/presstest"
	"dibs/webhook"
)

func forwardingTo(t *testing.T, old http.HandlerFunc) (*presstest.Rig, *httptest.Server) {
	server := httptest.NewServer(old)
	t.Cleanup(server.Close)
	r := presstest.New(t, presstest.Config{})
	configure(t, r, func(a *webhook.App) {
		a.ForwardURL = strings.Replace(server.URL, "//", "//me:hunter2@", 1) + "/wecom?site=3"
	})
	return r, server
}

func TestForward_PassesOnUntouchedAndRelaysTheAnswer(t *testing.T) {
	r, _ := forwardingTo(t, func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		_, password, _ := req.BasicAuth()
		w.WriteHeader(http.StatusAccepted)
		fmt.Fprint(w, req.RequestURI, " ", password, " ", string(body))
	})
	for _, message := range []string{"<xml><MsgType>text</MsgType></xml>", pressXML("erp-1"), "not even XML"} {
		target, body := seal(t, r, message)
		_, query, _ := strings.Cut(target, "?")
		w := serve(r, http.MethodPost, target, bytes.NewReader(body))
		if want := "/wecom?site=3&" + query + " hunter2 " + string(body); w.Code != http.StatusAccepted || w.Body.String() != want {
			t.Errorf("%s: got %d %s", message, w.Code, w.Body)
		}
	}

	target, body := seal(t, r, pressXML(r.Post(claim()).String()))
	if w := serve(r, http.MethodPost, target, bytes.NewReader(body)); w.Code != http.StatusOK {
		t.Errorf("a press on our own card: %d", w.Code)
	}
	if w := serve(r, http.MethodPost, target+"0", bytes.NewReader(body)); w.Code != http.StatusForbidden {
		t.Errorf("a bad signature: %d", w.Code)
	}
}

func TestForward_StalledOrDeadHandlerGives502(t *testing.T) {
	t.Parallel()
	r, server := forwardingTo(t, func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
	})
	target, body := seal(t, r, pressXML("erp-1"))
	for _, state := range []string{"stalled", "dead"} {
		if w := serve(r, http.MethodPost, target, bytes.NewReader(body)); w.Code != http.StatusBadGateway {
			t.Errorf("%s: got %d", state, w.Code)
		}
		server.Close()
	}
	if logs := r.Logs(); !strings.Contains(logs, "forward_url") || strings.Contains(logs, "hunter2") {
		t.Errorf("logged:\n%s", logs)
	}
}

func TestHandler_SlowBodyIsCutOff(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(presstest.New(t, presstest.Config{}).Webhook)
	defer server.Close()
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	fmt.Fprint(conn, "POST /callback/ops HTTP/1.1\r\nHost: x\r\nContent-Length: 900\r\n\r\n<xml>")
	if answer, err := io.ReadAll(conn); err != nil || !bytes.HasPrefix(answer, []byte("HTTP/1.1 400")) {
		t.Errorf("got %q, %v", answer, err)
	}
}
