//go:build system

package console

import (
	"slices"
	"testing"

	"dibs/internal/e2e/browser"
)

const (
	live        = `#live[data-state="on"]`
	confirmWith = `dialog button[type="submit"]`
)

// open signs in to the first node's console, and waits until it follows events.
func (s *site) open(token, route string) *browser.Page {
	s.t.Helper()
	p := browser.Open(s.t)
	p.Visit(s.Nodes[0].URL + "/#/" + route)
	signIn(p, token)
	p.WaitText(live, "")
	p.WaitText(".page", "")
	return p
}

func signIn(p *browser.Page, token string) {
	p.Type("#token", token)
	p.Press(browser.Enter)
}

// turnTo follows an address within the console, and waits for its heading.
func turnTo(p *browser.Page, route, heading string) {
	browser.Eval[string](p, "location.hash = "+browser.Quote("#/"+route))
	p.WaitText("h1", heading)
}

// stopPolling stops the page's clock, so that only an event can have it load again.
func stopPolling(p *browser.Page) {
	browser.Eval[float64](p, "(now => (performance.now = () => now)())(performance.now())")
}

func wantTexts(t *testing.T, p *browser.Page, selector string, want ...string) {
	t.Helper()
	if got := p.Texts(selector); !slices.Equal(got, want) {
		t.Errorf("%s shows %q, want %q", selector, got, want)
	}
}
