//go:build system

package console

import (
	"encoding/csv"
	"slices"
	"strings"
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

// pick types into a people picker, and takes the first that it finds.
func pick(p *browser.Page, name, typed, chip string) {
	field := `.picker[data-key="` + name + `"] `
	p.Type(field+"input", typed+browser.Enter)
	p.WaitText(field+".chip", chip)
}

// confirm gives the order of the open dialog.
func confirm(p *browser.Page) {
	p.Click(confirmWith)
	p.WaitCount("dialog", 0)
}

// exported clicks a button, and returns the text of the file that it saves.
func exported(p *browser.Page, selector, label string) string {
	browser.Eval[bool](p, `window.saved = null, URL.createObjectURL = blob => (window.saved = blob, "#"), HTMLAnchorElement.prototype.click = () => {}, true`)
	p.ClickText(selector, label)
	p.WaitFor("window.saved")
	return browser.Eval[string](p, `saved.arrayBuffer().then(bytes => new TextDecoder("utf-8", {ignoreBOM: true}).decode(bytes))`)
}

// wantCSV checks that a file is fit for Excel, has so many rows below its headings, and holds each of parts.
func wantCSV(t *testing.T, file string, rows int, parts ...string) {
	t.Helper()
	text, marked := strings.CutPrefix(file, "\ufeff")
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || !marked || !strings.HasSuffix(text, "\r\n") || len(records) != rows+1 {
		t.Fatalf("not CSV for Excel with %d rows (%v): %q", rows, err, file)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %q", part, text)
		}
	}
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
