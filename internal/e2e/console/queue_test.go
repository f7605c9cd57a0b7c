//go:build system

package console

import (
	"slices"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/browser"
	"dibs/internal/e2e/rig"
)

func TestQueue_RetriesAndDropsDeadJobs(t *testing.T) {
	const erp = `[data-key="backend:erp"] `
	s := startSite(t, 1, "")
	id := s.killJob("工单 4711")
	p := s.open(s.Token, "overview")
	p.WaitText(".health", "2 dead jobs") // the claim, and the news that it failed
	p.WaitText(".health .notice.bad", "backend:erp is failing")
	p.WaitCount(".health .notice.good", 0)
	p.ClickText(".health a", "See the queue")
	p.WaitText(erp+"h2 .badge.bad", "Failing")
	p.WaitCount(erp+"tbody tr", 2)
	wantTexts(t, p, erp+".card-link", "工单 4711", "工单 4711")
	p.WaitText(erp+".error", "500")

	s.broken.Store(false)
	p.ClickText(erp+"tr:first-child button", "Retry")
	p.Type("dialog input", "ERP 已恢复")
	p.Screenshot("confirm")
	p.Click(confirmWith)
	s.awaitState(id, card.Completed)
	p.WaitCount(erp+"tbody tr", 1)

	// What is left says that the card failed, which is no longer so.
	p.WaitText(erp+"tr .badge", "Card since completed")
	wantCSV(t, exported(p, erp+"button", "CSV"), 1, "card.failed", "Card since completed")
	p.ClickText(erp+"tr button", "Retry")
	p.WaitText("dialog .caution", "The backend gets 1 call unchanged")
	p.Screenshot("outdated")
	p.Press(browser.Escape)
	p.ClickText(erp+"tr button", "Drop")
	p.Click(confirmWith)
	p.WaitText(erp+".badge", "Running")
	calls := s.erp.CallsAbout(id)
	if len(calls) != 3 || calls[2].WebhookID != calls[0].WebhookID {
		t.Errorf("the backend got %+v, want the claim, the failure, and the same claim again", calls)
	}
	turnTo(p, "cards/"+id, "工单 4711")
	p.WaitText(".timeline q", "ERP 已恢复")

	// The card is cancelled while the question is open, so Confirm first brings the warning.
	id = s.killJob("工单 4712")
	turnTo(p, "queue", "Queue")
	p.WaitCount(erp+"tbody tr", 2)
	const looked = `performance.getEntriesByType("resource").some(e => e.name.includes("limit=1000"))`
	browser.Eval[bool](p, "!performance.clearResourceTimings()")
	p.ClickText(erp+"tr:first-child button", "Retry")
	p.WaitFor(looked)
	s.post("/v1/cards/"+id+"/cancel", nil)
	p.Click(confirmWith)
	p.WaitText("dialog .caution", "card.claimed Card since cancelled")
	wantTexts(t, p, confirmWith, "Go on anyway")
	if claims := slices.DeleteFunc(s.erp.CallsAbout(id), func(c rig.Call) bool { return c.Type != "card.claimed" }); len(claims) != 1 {
		t.Errorf("the backend got the claim %d times", len(claims))
	}
}

func TestQueue_PausesAndResumesADestination(t *testing.T) {
	const app = `[data-key="app:ops"] `
	s := startSite(t, 1, "")
	p := s.open(s.Token, "queue")
	p.ClickText(app+"button", "Pause")
	p.Click(confirmWith)
	p.WaitText(app+".badge", "Paused")

	id := s.send(newCard(card.RuleClaim, "工单 4711", "lisi"))
	p.WaitText(app+"tr", "Once resumed")
	p.Click(app + ".card-link")
	p.WaitText(".notice", "has not been sent yet")
	p.ClickText(".people li button", "lisi")
	p.WaitText(".diagnosis", "Waits for the queue to be resumed")
	turnTo(p, "overview", "Overview")
	p.WaitText(".health", "Paused: app:ops")
	if sent := s.Company.App.Sent(); sent != 0 {
		t.Fatalf("%d cards were sent during the pause", sent)
	}

	// Resumed into an outage, the job says why it still waits.
	s.Company.Sim.DistrustIPs("127.0.0.1")
	turnTo(p, "queue", "Queue")
	p.ClickText(app+"button", "Resume")
	p.Press(browser.Enter)
	p.WaitText(app+".notice", "60020")
	p.Screenshot("queue-failing")
	turnTo(p, "overview", "Overview")
	p.WaitText(".health", "app:ops is failing")

	s.Company.Sim.DistrustIPs()
	rig.Must(rig.Await(t.Context(), &s.Company.App.Board, id, "lisi"))(t)
	p.WaitCount(".health .notice", 1)

	// A person's allowance is 24 such cards a minute.
	for range 26 {
		s.send(newCard(card.RuleClaim, "工单", "u0100"))
	}
	p.WaitText(".health", "app:ops has 2 sends waiting")
	p.WaitText(".health", "allowance (u0100)")
}
