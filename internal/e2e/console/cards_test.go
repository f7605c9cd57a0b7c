//go:build system

package console

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/e2e/browser"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

func TestCards_AreSearchedFilteredAndPaged(t *testing.T) {
	s := startSite(t, 1, "")
	printer := newCard(card.RuleClaim, "三楼 Printer 故障", "zhangsan")
	printer.Ref = "T#47&11?"
	id := s.send(printer)
	s.press(id, "zhangsan")
	for i, user := range s.Company.Users[:31] {
		s.send(newCard(card.RulePoll, fmt.Sprintf("回执 %d", i), user))
	}
	p := s.open(s.Token, "cards")
	listed := func(titles ...string) {
		t.Helper()
		p.WaitFor(fmt.Sprintf(`[...document.querySelectorAll(".cards .card-link")].map(e => e.textContent).join() === %s`,
			browser.Quote(strings.Join(titles, ","))))
	}

	p.WaitCount(".card-link", 30)
	p.ClickText("footer a", "Older")
	listed("回执 0", printer.Title)
	p.ClickText(".segments button", "Completed")
	listed(printer.Title)
	p.ClickText(".segments button", "Expired")
	p.ClickText("a", "Clear the filters")
	p.WaitCount(".card-link", 30)

	search := func(field, text string) {
		p.Type("input[name="+field+"]", text)
		p.Press(browser.Enter)
	}
	search("user", "u0002")
	listed("回执 1")
	p.Type("input[name=user]", "")
	search("q", " printer ")
	listed(printer.Title)

	// A card's page leads back to the same search, and its ref to another.
	p.Click(".card-link")
	p.Click(".back")
	p.WaitFor(`document.querySelector("input[name=q]")?.value === "printer"`)
	search("q", id)
	p.ClickText(".facts a", printer.Ref)
	listed(printer.Title)

	turnTo(p, "cards?to=2020-01-01", "Cards")
	p.WaitText(".empty", "No card matches")
	today := browser.Eval[string](p, "new Date("+browser.Quote(s.card(id).CreatedAt.Format(time.RFC3339))+`).toLocaleDateString("sv")`)
	turnTo(p, "cards?user=zhangsan&from="+today+"&to="+today, "Cards")
	listed(printer.Title)
}

func TestCard_ExplainsAPressThatDidNothing(t *testing.T) {
	s := startSite(t, 1, "")
	c := newCard(card.RuleApprove, "采购申请", "zhangsan", "lisi", "wangwu", "u0001", "left.company")
	c.Requester = "wangwu"
	id := s.send(c)
	for _, press := range s.prepare(id, "wangwu", "zhangsan", "lisi") {
		s.race(press)
	}
	p := s.open(readerToken, "cards/"+id)
	p.WaitText(".people", "王五")

	for _, c := range []struct{ person, answer string }{
		{"ZhangSan", "and counted"},
		{"lisi", "others had decided the card"},
		{"王五", "cannot approve their own request"},
		{"u0001", "No press by u0001 is on record"},
		{"left.company", "never got this card"},
	} {
		p.Type(".look-up input", c.person)
		p.Press(browser.Enter)
		p.WaitText(".diagnosis", c.answer)
	}
	p.ClickText(".people li button", "lisi")
	p.WaitText(".diagnosis", "李四's last press")
	wantTexts(t, p, ".timeline .badge", "Too late")
	p.Screenshot("diagnosis")

	p.ClickText(".people .segments button", "Unreachable")
	p.WaitCount(".people li", 1)
	wantTexts(t, p, ".people .person", "left.company")
}

func TestCard_TakesOrders(t *testing.T) {
	s := startSite(t, 1, "")
	c := newCard(card.RuleClaim, "机房巡检", "zhangsan", "lisi")
	c.Hold = true
	id := s.send(c)
	s.press(id, "lisi")
	p := s.open(s.Token, "cards/"+id)
	wantTexts(t, p, ".heading button", "Release", "Complete", "Cancel card")

	p.ClickText(".heading button", "Release")
	p.Click(confirmWith)
	p.WaitText(".heading .badge", "Open")
	p.WaitText(".timeline", "Released")
	p.WaitCount(".people .badge.plain", 2)
	p.ClickText(".heading button", "Remind")
	p.Click(confirmWith)
	p.WaitText(".timeline", "Sent again")

	// Someone else gets there while the question is open.
	p.ClickText(".heading button", "Cancel card")
	s.post("/v1/cards/"+id+"/cancel", nil)
	p.Click(confirmWith)
	p.WaitText("dialog [role=alert]", "no longer applies")
	p.ClickText("dialog button", "Back")
	p.WaitText(".heading .badge", "Cancelled")
}

func TestConsole_KeepsUsersTextAsText(t *testing.T) {
	const markup = `<i id=x>&lt;]]>` // short enough for any part of a face
	s := startSite(t, 1, "")
	s.Company.Sim.AddUsers(wecomsim.User{ID: "tricky", Name: markup})
	p := s.open(s.Token, "overview")
	shown := func(selectors ...string) {
		t.Helper()
		for _, selector := range selectors {
			p.WaitText(selector, markup)
		}
		p.WaitFor(`!document.querySelector("i, #x")`)
	}

	c := newCard(card.RuleApprove, markup+"<script>", "tricky", "lisi")
	c.Text, c.Ref, c.Need = markup, markup+"ref", "2"
	c.Fields, c.Labels = []view.Field{{Name: "<i>", Value: markup}}, &view.Labels{Approve: "<i>"}
	c.Metadata = json.RawMessage(`{"order": 9007199254740993, "note": "` + markup + `"}`)
	id := s.send(c)
	s.press(id, "tricky")
	shown(".recent .card-link")
	turnTo(p, "cards", "Cards")
	shown(".card-link", "td small")
	turnTo(p, "cards/"+id, markup)
	shown(".main-title", ".face dd", ".facts a", ".facts pre", ".people li", ".timeline .person")
	p.WaitText(".facts pre", "9007199254740993")

	p.ClickText(".heading button", "Cancel card")
	shown("dialog .subject")
	p.Press(markup + browser.Enter)
	shown(".timeline q")

	vote := newCard(card.RulePoll, "投票", "lisi")
	vote.Options = options("<i id=x>", "b")
	turnTo(p, "cards/"+s.send(vote), "投票")
	p.WaitText(".tally", "<i id=x>")
	shown()

	// The API refuses such links, so the widget is asked directly.
	linked := browser.Eval[[]string](p, `import("./js/widgets.js").then(({outsideLink}) =>
		["javascript:void 0", "data:text/html,x", "//example.com", "https://example.com/"].map(a => outsideLink(a).href).filter(Boolean))`)
	if !slices.Equal(linked, []string{"https://example.com/"}) {
		t.Errorf("links lead to %q, want only https", linked)
	}
}
