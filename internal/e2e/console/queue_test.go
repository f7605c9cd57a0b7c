//go:build system

package console

import (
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
	p.ClickText(".health a", "See the queue")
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

	p.ClickText(erp+"tr button", "Drop")
	p.Click(confirmWith)
	p.WaitText(erp+".badge", "Running")
	calls := s.erp.CallsAbout(id)
	if len(calls) != 3 || calls[2].WebhookID != calls[0].WebhookID {
		t.Errorf("the backend got %+v, want the claim, the failure, and the same claim again", calls)
	}
	turnTo(p, "cards/"+id, "工单 4711")
	p.WaitText(".timeline q", "ERP 已恢复")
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
}
