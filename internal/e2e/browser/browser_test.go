//go:build system

package browser

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
)

// Every other browser test trusts that a page's faults are noticed.
func TestPage_NoticesFaults(t *testing.T) {
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", "style-src 'self'")
		_, _ = io.WriteString(w, `<!doctype html><meta charset="utf-8"><style>p {}</style><img src="`+other.URL+`">
			<input><button onclick="throw new Error(document.querySelector('input').value + navigator.language)">go</button>`)
	}))
	defer server.Close()

	p := Open(t)
	p.Speak("zh-CN")
	p.Visit(server.URL)
	p.Type("input", "抢单 a")
	p.ClickText("button", "go")

	want := []string{"Content Security Policy", "another host: " + other.URL, "抢单 azh-CN"}
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for deadline := time.Now().Add(patience); len(want) > 0 && time.Now().Before(deadline); <-tick.C {
		p.mu.Lock()
		seen := strings.Join(p.faults, "\n")
		p.faults = nil
		p.mu.Unlock()
		want = slices.DeleteFunc(want, func(fault string) bool { return strings.Contains(seen, fault) })
	}
	if len(want) > 0 {
		t.Errorf("not noticed: %q", want)
	}
}
