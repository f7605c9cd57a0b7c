package playground

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// The page has no login, so another site in the visitor's browser must not be
// able to work it.
func TestNew_GuardsItsActions(t *testing.T) {
	for name, c := range map[string]struct {
		site, body string
		want       int
	}{
		"the page itself": {"same-origin", "{}", http.StatusOK},
		"another site":    {"cross-site", "{}", http.StatusForbidden},
		"not JSON":        {"same-origin", "stop", http.StatusBadRequest},
		"too long":        {"same-origin", strings.Repeat(" ", maxBody) + "{}", http.StatusBadRequest},
	} {
		stopped := false
		page := New(Config{Hooks: Hooks{Speak: func(bool) error { return nil }, StopLeader: func(context.Context) error {
			stopped = true
			return nil
		}}})
		request := httptest.NewRequest(http.MethodPost, "/api/stop-leader", strings.NewReader(c.body))
		request.Header.Set("Sec-Fetch-Site", c.site)
		response := httptest.NewRecorder()
		page.ServeHTTP(response, request)
		if response.Code != c.want || stopped != (c.want == http.StatusOK) {
			t.Errorf("%s: got %d, want %d; leader stopped: %v", name, response.Code, c.want, stopped)
		}
	}
}

func TestNew_ServesThePageUnderItsPolicy(t *testing.T) {
	response := httptest.NewRecorder()
	New(Config{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	policy := response.Header().Get("Content-Security-Policy")
	if !strings.Contains(response.Body.String(), "js/main.js") || !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("got %d under %q:\n%s", response.Code, policy, response.Body)
	}
}
