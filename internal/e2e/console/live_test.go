//go:build system

package console

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/e2e/browser"
	"dibs/internal/e2e/rig"
)

// Only the event stream feeds this count, so a missed or repeated event shows in it.
func waitPresses(p *browser.Page, n int) {
	p.WaitText(".recent .aside", fmt.Sprintf(": %d press", n))
}

func TestConsole_ShowsASendAndAPressAsTheyHappen(t *testing.T) {
	s := startSite(t, 1, "")
	p := s.open(s.Token, "cards")
	p.WaitText(".empty", "No cards yet")
	stopPolling(p)

	id := s.send(newCard(card.RuleClaim, "工单 4711", "zhangsan", "lisi"))
	p.ClickText(".card-link", "工单 4711")
	p.WaitText(".timeline", "Handed to WeCom")
	wantTexts(t, p, ".people .badge", "Not answered", "Not answered")

	p.Type(".look-up input", "zhang")
	presses := s.prepare(id, "zhangsan", "lisi")
	s.race(presses[0])
	s.race(presses[1])
	p.WaitText(".heading .badge", "Claimed")
	p.WaitText(".timeline", "by 张三")
	p.WaitText(".timeline", "Copies redrawn")
	p.WaitText(".face", "已由 张三 接单")
	p.WaitText(".people", "Too late")
	wantTexts(t, p, ".people .badge", "Claimed", "Too late")

	// The updates took neither the focus nor what was typed.
	p.Press("san" + browser.Enter)
	p.WaitText(".diagnosis", "张三 (zhangsan): their press counted")
}

func TestConsole_DrawsABurstOnceAWindow(t *testing.T) {
	const window = 500 * time.Millisecond
	s := startSite(t, 1, "")
	id := s.send(newCard(card.RuleClaim, "工单 4711", s.Company.Users...))
	presses := s.prepare(id, s.Company.Users...)
	p := s.open(s.Token, "cards/"+id)

	// Every drawing sets the title, even to what it was.
	began := time.Now()
	browser.Eval[int](p, `new MutationObserver(changes => window.drawings += changes.length)
		.observe(document.querySelector("title"), {childList: true}), window.drawings = 0`)
	s.race(presses...)
	// A redraw may come between the presses, and split their entry.
	p.WaitFor(`[...document.querySelectorAll(".timeline .badge")].map(e => /^Too late(?: × (\d+))?/.exec(e.textContent))
		.reduce((sum, late) => sum + (late ? Number(late[1] ?? 1) : 0), 0) === 499`)
	drawings := browser.Eval[int](p, "drawings")

	// A load may have been under way, and a late tick may be followed by a punctual one.
	took := time.Since(began)
	if most := int(took/window) + 3; drawings < 1 || drawings > most {
		t.Errorf("%d drawings in %v, want 1 to %d", drawings, took, most)
	}
	if first, winner := p.Texts(".people li")[0], s.card(id).Winners[0]; !strings.HasSuffix(first, winner+"Claimed") {
		t.Errorf("the first of the people is %q, want the winner, %s", first, winner)
	}
	turnTo(p, "overview", "Overview")
	waitPresses(p, crowdSize)
}

func TestConsole_PausesAndResumesFromItsCursor(t *testing.T) {
	s := startSite(t, 1, "")
	users := s.Company.Users[:10]
	presses := s.prepare(s.send(newCard(card.RulePoll, "消防演练", users...)), users...)
	p := s.open(s.Token, "overview")
	s.race(presses[:3]...)
	waitPresses(p, 3)

	p.Click("#live")
	p.WaitText(".notice", "Updates are paused")
	s.race(presses[3:]...)
	// The page's own timers run in order, so two windows have passed once this one fires.
	browser.Eval[bool](p, "new Promise(done => setTimeout(done, 1100, true))")
	waitPresses(p, 3)
	p.WaitText(".tile", "3 presses in 15 min")

	p.Click("#live")
	waitPresses(p, 10)
	p.WaitText(".tile", "10 presses in 15 min")
	p.WaitText(".recent .what", "Closed")
	wantTexts(t, p, ".recent .what", "Closed") // by itself, and not by the last to press
}

// balancer stands for nginx: it serves one node at a time, under a path of its own.
type balancer struct {
	url  string
	node atomic.Pointer[rig.Node]
}

func startBalancer(t *testing.T, first *rig.Node) *balancer {
	b := &balancer{}
	b.node.Store(first)
	server := httptest.NewServer(http.StripPrefix("/dibs", &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: b.node.Load().APIAddress}) },
		ErrorLog:     log.New(t.Output(), "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}))
	t.Cleanup(server.Close)
	b.url = server.URL + "/dibs/"
	return b
}

func TestConsole_FollowsAFailover(t *testing.T) {
	s := startSite(t, 3, "")
	users := s.Company.Users[:10]
	presses := s.prepare(s.send(newCard(card.RulePoll, "消防演练", users...)), users...)
	old := rig.Must(s.Leader(t.Context()))(t)
	front := startBalancer(t, old)
	p := browser.Open(t)
	p.Visit(front.url)
	signIn(p, s.Token)
	p.WaitText(live, "")
	p.WaitText(".health", "3 of 3 nodes ready")
	s.race(presses[:3]...)
	waitPresses(p, 3)

	old.Kill()
	p.WaitText("[role=alert]", "This node does not answer")
	p.WaitText(".page.outdated", "")
	p.Screenshot("node-down")
	next := rig.Must(s.Leader(t.Context()))(t)
	s.Company.CallBack(next)
	s.race(presses[3:]...) // while the console is cut off

	front.node.Store(next)
	waitPresses(p, 10)
	p.WaitText(".health", "only 2 of 3 nodes ready")
	p.WaitText(".node.bad", old.Name+"Unreachable")
	p.WaitText(".node.good", "Leader")
	p.WaitText(".doctor .finding.bad", old.Name)
	p.Screenshot("failed-over")

	s.Others(old, next)[0].Kill()
	p.WaitText(".health", "No leader is in reach")
	p.Screenshot("no-majority")

	rig.Check(t, s.Start(t.Context()))
	p.WaitText(".health", "3 of 3 nodes ready")
	p.WaitText(live, "")
	waitPresses(p, 10)
}
