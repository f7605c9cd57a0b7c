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
	printer.Ref, printer.To.Departments, printer.Text = "T#47&11?", []int64{2}, `=1+1, "or so"`
	s.readDirectory()
	id := s.send(printer)
	for _, press := range s.prepare(id, "zhangsan", "wangwu") {
		s.race(press)
	}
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
	wantCSV(t, exported(p, ".heading button", "CSV"), 32, "Claimed,张三,zhangsan,1,", `"'=1+1, ""or so"""`)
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
	search("user", "王五") // who pressed too late
	listed(printer.Title)
	p.ClickText("button", "More filters")
	p.Choose("[name=as]", "winner")
	p.Click(".filters .primary")
	p.ClickText("a", "Clear the filters")
	p.WaitCount(".card-link", 30)
	search("q", "张三")
	p.WaitText(".cards h2", "Cards that concern 张三")
	listed(printer.Title)
	search("q", " printer ")
	p.WaitCount(".cards h2", 0) // Until then, the last search still lists the same card.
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

	// The one who is named is not all who were asked.
	drill := newCard(card.RulePoll, "演练", "lisi")
	drill.To.Departments = []int64{2}
	s.send(drill)
	turnTo(p, "cards?q=演练", "Cards")
	listed(drill.Title)
	p.WaitText(".cards", "0 answered")
}

func TestCard_ExplainsAPressThatDidNothing(t *testing.T) {
	s := startSite(t, 1, "")
	c := newCard(card.RuleApprove, "采购申请", "zhangsan", "lisi", "wangwu", "u0001", "left.company")
	c.Requester = "wangwu"
	s.readDirectory()
	id := s.send(c)
	for _, press := range s.prepare(id, "wangwu", "zhangsan", "lisi") {
		s.race(press)
	}
	p := s.open(readerToken, "cards/"+id)
	p.WaitText(".people", "王五")

	for _, c := range []struct{ person, answer string }{
		{"ZhangSan", "their press counted"},
		{"lisi", "张三 had decided the card"},
		{"王五", "cannot approve their own request"},
		{"u0001", "no answer of theirs is on record"},
		{"赵六", "the card never asked them"},
		{"left.company", "never got this card"},
	} {
		p.Type(".look-up input", c.person)
		p.Press(browser.Enter)
		p.WaitText(".diagnosis", c.answer)
	}
	p.ClickText(".people li button", "lisi")
	p.WaitText(".diagnosis", "李四 (lisi)")
	wantTexts(t, p, ".timeline .entry .badge", "Too late")
	p.Screenshot("diagnosis")

	p.ClickText(".people .segments button", "Unreachable")
	p.WaitCount(".people li", 1)
	wantTexts(t, p, ".people .person", "left.company")

	vote := newCard(card.RulePoll, "聚餐", "zhangsan", "lisi", "wangwu")
	vote.Options = []view.Option{{ID: "a", Text: "火锅"}, {ID: "b", Text: "烤鸭"}}
	id = s.send(vote)
	s.press(id, "zhangsan", wecomsim.Select("vote", "a"))
	s.press(id, "lisi", wecomsim.Select("vote", "b"))
	turnTo(p, "cards/"+id, "聚餐")
	p.WaitText(".timeline .entry", "烤鸭")
	p.ClickText(".tally button", "烤鸭")
	p.WaitCount(".people li", 1)
	wantTexts(t, p, ".people .person", "李四lisi")
	wantCSV(t, exported(p, ".people button", "CSV"), 1, "lisi,李四,", ",烤鸭\r\n")
}

func TestCard_TakesOrders(t *testing.T) {
	s := startSite(t, 1, "")
	c := newCard(card.RuleClaim, "机房巡检", "zhangsan", "lisi")
	c.Hold = true
	id := s.send(c)
	s.press(id, "lisi")
	p := s.open(s.Token, "cards/"+id)
	wantTexts(t, p, ".heading button", "Remind", "Hand over", "Edit", "Release", "Complete", "Cancel card")

	p.ClickText(".heading button", "Edit")
	p.Type("dialog [name=title]", "机房巡检（二楼）")
	p.Type("dialog [name=actor]", "值班长")
	confirm(p)
	p.WaitText("h1", "（二楼）")

	p.ClickText(".heading button", "Complete")
	p.WaitText("dialog .consequence", "The card ends, as if 李四 had pressed Done.")
	p.Press(browser.Escape)

	// The operator's name was given once, and goes with every order.
	p.ClickText(".heading button", "Release")
	p.Click(confirmWith)
	p.WaitText(".heading .badge", "Open")
	p.WaitText(".timeline", "Releasedby 值班长")
	p.WaitCount(".people .badge.plain", 2)
	p.ClickText(".heading button", "Remind")
	p.Click(confirmWith)
	p.WaitText(".timeline", "Sent again")

	// Someone else gets there while the question is open.
	p.ClickText(".heading button", "Cancel card")
	s.post("/v1/cards/"+id+"/cancel", nil)
	p.Click(confirmWith)
	p.WaitText("dialog [role=alert]", "does not apply")
	p.ClickText("dialog button", "Back")
	p.WaitText(".heading .badge", "Cancelled")

	// With a hold, completing ends only the backend's part.
	s.broken.Store(true)
	c.Title, c.Backend = "换硬盘", "erp"
	id = s.send(c)
	s.press(id, "lisi")
	turnTo(p, "cards/"+id, "换硬盘")
	p.WaitText(".heading .badge", "Failed")
	p.ClickText(".heading button", "Skip the backend")
	p.WaitText("dialog .consequence", "does not end: 李四 holds it")
	confirm(p)
	s.awaitState(id, card.Held)

	p.ClickText(".heading button", "Cancel card")
	browser.Eval[bool](p, "!history.back()")
	p.WaitText("h1", "机房巡检")
	p.WaitCount("dialog", 0)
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
