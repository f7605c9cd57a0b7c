//go:build system

package console

import (
	"strings"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/browser"
	"dibs/internal/e2e/rig"
)

func TestConsole_SignsInAndOut(t *testing.T) {
	s := startSite(t, 1, "")
	id := s.send(newCard(card.RuleClaim, "工单 4711", "lisi"))
	p := browser.Open(t)
	stored := func(area string) bool {
		return strings.Contains(browser.Eval[string](p, "JSON.stringify("+area+")"), readerToken)
	}

	for _, wrong := range []string{"not-a-token", "全角的令牌"} {
		p.Visit(s.Nodes[0].URL + "/#/cards/" + id)
		signIn(p, wrong)
		p.WaitText("[role=alert]", "The token is wrong")
	}
	signIn(p, " "+readerToken+" ") // as pasted
	p.WaitText("h1", "工单 4711")
	if !stored("sessionStorage") || stored("localStorage") {
		t.Error("unless asked to stay signed in, only the tab should keep the token")
	}
	p.Click("#sign-out")
	p.WaitText("#token", "")
	if stored("sessionStorage") {
		t.Error("the token outlived signing out")
	}

	// Signing out in one tab signs out the others: one that is open, and one that was asleep.
	signIn(p, readerToken)
	p.WaitText(live, "")
	browser.Eval[bool](p, `window.asleep = {...sessionStorage}, window.other = open(location.href), true`)
	p.WaitFor(`!other.document.getElementById("sign-out").click()`)
	p.WaitText("#token", "")
	if stored("sessionStorage") || stored("other.sessionStorage") {
		t.Error("the token outlived signing out in another tab")
	}
	browser.Eval[bool](p, `other.close(), !!Object.assign(sessionStorage, asleep)`)
	p.Visit(s.Nodes[0].URL)
	p.WaitText("#token", "")

	p.Click("input[name=remember]")
	signIn(p, readerToken)
	p.WaitText(live, "")
	browser.Eval[bool](p, "!sessionStorage.clear()") // as in a new tab
	p.Visit(s.Nodes[0].URL)
	p.WaitText(".health", "1 of 1 node ready")

	rig.Check(t, s.Nodes[0].EditConfig(func(text string) string { return strings.Replace(text, readerToken, "a-new-token-for-the-auditor", 1) }))
	s.Nodes[0].Reload()
	p.WaitText("[role=alert]", "withdrawn")
	if stored("localStorage") {
		t.Error("a withdrawn token is still stored")
	}
	for _, address := range p.Requests() {
		if strings.Contains(address, readerToken) {
			t.Errorf("the token is in an address: %s", address)
		}
	}
}

func TestConsole_OffersOnlyWhatATokenMayDo(t *testing.T) {
	s := startSite(t, 1, "")
	failed := s.killJob("工单 4711")

	p := s.open(readerToken, "queue")
	p.WaitText(".jobs", "answered 500")
	wantTexts(t, p, "main button:not(.caption > *)") // but for those that export
	turnTo(p, "rotas?edit=1", "Rotas")
	wantTexts(t, p, ".heading .button")
	turnTo(p, "cards/"+failed, "工单 4711")
	wantTexts(t, p, ".heading button")

	helpdesk := s.API()
	helpdesk.Token = senderToken
	rig.Must(helpdesk.Create(t.Context(), newCard(card.RuleClaim, "工单 4712", "lisi")))(t)
	p.Click("#sign-out")
	signIn(p, senderToken)
	p.WaitText(".failure", "Not found")
	wantTexts(t, p, "nav a", "Cards", "Rotas", "Reports")
	turnTo(p, "queue", "Cards")
	wantTexts(t, p, ".card-link", "工单 4712")
	p.Click(".card-link")

	// It cannot search the directory, so it goes by ids.
	p.ClickText(".heading button", "Send to more")
	pick(p, "to", "wangwu, u0001", "u0001")
	confirm(p)
	p.WaitText(".people", "王五")
	p.WaitText(".heading button", "Cancel card")
}
