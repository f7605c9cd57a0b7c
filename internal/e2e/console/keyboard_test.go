//go:build system

package console

import (
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/browser"
)

// tabTo presses Tab until an element with the given text has a visible focus.
func tabTo(t *testing.T, p *browser.Page, text string) {
	t.Helper()
	tabUntil(t, p, "textContent", text)
}

func tabToField(t *testing.T, p *browser.Page, name string) {
	t.Helper()
	tabUntil(t, p, "name", name)
}

func tabUntil(t *testing.T, p *browser.Page, property, value string) {
	t.Helper()
	for range 40 {
		p.Press(browser.Tab)
		if browser.Eval[string](p, "document.activeElement."+property+` ?? ""`) == value {
			p.WaitFor(`getComputedStyle(document.activeElement.closest(".chips") ?? document.activeElement).outlineStyle === "solid"`)
			return
		}
	}
	t.Fatalf("Tab never reaches %q", value)
}

func TestConsole_WorksByKeyboardAlone(t *testing.T) {
	s := startSite(t, 1, "")
	id := s.send(newCard(card.RuleClaim, "Printer", "lisi"))
	s.send(newCard(card.RuleClaim, "Scanner", "lisi"))
	p := browser.Open(t)
	p.Visit(s.Nodes[0].URL)
	p.WaitFor(`document.activeElement.id === "token"`)
	p.Press(s.Token + browser.Enter)
	p.WaitText("h1", "Overview")

	tabTo(t, p, "Cards")
	p.Press(browser.Enter)
	p.WaitCount(".cards .card-link", 2)
	p.Press("/print" + browser.Enter)
	p.WaitCount(".cards .card-link", 1)
	tabTo(t, p, "Printer")
	p.Press(browser.Enter)
	p.WaitText("h1", "Printer")

	tabTo(t, p, "Cancel card")
	p.Press(browser.Enter)
	p.WaitFor(`document.activeElement.name === "reason"`)
	p.Press(browser.Escape)
	p.WaitFor(`!document.querySelector("dialog") && document.activeElement.textContent === "Cancel card"`)
	if state := s.card(id).State; state != card.Open {
		t.Fatalf("after Escape the card is %s", state)
	}
	p.Press(browser.Enter)
	p.WaitText("dialog", "")
	p.Press("a duplicate" + browser.Enter)
	p.WaitText("#toast", "Done")
	if c := s.card(id); c.State != card.Cancelled || c.Reason != "a duplicate" {
		t.Errorf("the card is %s, because of %q", c.State, c.Reason)
	}

	s.readDirectory()
	turnTo(p, "cards", "Cards")
	s.composeByKeyboard(p)
}
