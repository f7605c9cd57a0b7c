//go:build system

package console

import (
	"slices"
	"strings"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/browser"
	"dibs/internal/view"
)

// sentCard waits for the page of a card that has just been sent, and reads the card.
func (s *site) sentCard(p *browser.Page) view.Detail {
	p.WaitText(".card-layout", "")
	return s.card(strings.TrimPrefix(browser.Eval[string](p, "location.hash"), "#/cards/"))
}

func TestCompose_AnApprovalInStepsIsSentAndChangedOnAPhone(t *testing.T) {
	s := startSite(t, 1, "")
	s.readDirectory()
	p := s.open(s.Token, "cards")
	p.Resize(browser.Phone)
	p.Click("#language")
	p.ClickText(".heading a", "发卡片")
	p.ClickText(".segments button", "审批")
	p.Type("[name=title]", "采购 12,800 元")
	pick(p, "requester", "张三", "张三")
	p.Click("[name=inSteps]")
	pick(p, "steps[0].to", "直属上级", "发起人的直属上级")
	p.Type(`[name="steps[1].name"]`, "财务")
	pick(p, "steps[1].to", "财务", "财务部")
	p.Type(`[name="steps[1].to"]`, "left.company")
	p.ClickText(".found li", "left.company")

	p.Type(`[name="steps[1].need"]`, "4")
	p.WaitText(`.invalid[data-key="steps[1].to"]`, "too few")
	p.Type(`[name="steps[1].need"]`, "3")
	p.WaitText(".preview .notice", "第一步会发给 1 人")
	p.WaitText(".preview .face", "采购 12,800 元")

	turnTo(p, "cards", "卡片") // The draft survives a look elsewhere.
	p.ClickText(".heading a", "发卡片")
	p.ClickText(".preview button", "发送")
	confirm(p)
	c := s.sentCard(p)
	if c.Requester != "zhangsan" || len(c.Steps) != 2 || c.Steps[1].Name != "财务" {
		t.Fatalf("%+v", c)
	}
	s.press(c.ID, "lisi")
	p.WaitText(".notice.bad", "卡片卡住了")
	p.WaitText(".step.good", "李四")

	turnTo(p, "overview", "概览")
	p.ClickText(".health .card-link", "采购 12,800 元")
	p.ClickText(".heading button", "转交") // It offers the unreachable approver first.
	pick(p, "user", "u0001", "员工0001")
	confirm(p)
	p.WaitText(".timeline", "转交left.company→员工0001")
	p.WaitCount(".notice.bad", 0)

	p.ClickText(".heading button", "加签")
	pick(p, "user", "张三", "张三")
	p.Click(confirmWith)
	p.WaitText("dialog .invalid", "is the requester")
	pick(p, "user", "u0002", "员工0002")
	confirm(p)
	p.WaitText(".step.busy", "加签人员工0002")

	p.ClickText(".heading button", "修改")
	p.WaitCount("dialog [name=title]", 0)
	p.Choose("dialog [name=priority]", "high")
	p.Type("dialog [name=expires_in]", "2")
	confirm(p)
	if c = s.card(c.ID); c.Priority != card.High || c.ExpiresAt.IsZero() || !slices.Equal(c.Cosigners, []string{"u0002"}) {
		t.Errorf("%+v", c)
	}
}

// composeByKeyboard sends a vote without a click, from the list of cards.
func (s *site) composeByKeyboard(p *browser.Page) {
	t := s.t
	tabTo(t, p, "New card")
	p.Press(browser.Enter)
	p.WaitText("h1", "New card")
	tabTo(t, p, "Vote")
	p.Press(browser.Enter)
	tabToField(t, p, "title")
	p.Press("Lunch")
	tabToField(t, p, "options")
	p.Press("rice/fish" + browser.Enter + "noodles")
	tabToField(t, p, "to")
	p.Press("zha")
	p.WaitText(".found", "赵六")
	p.Press(browser.Down + browser.Enter)
	p.WaitText(".chip", "赵六")
	p.Press("nobody")

	// What was typed and not picked is not left behind.
	tabTo(t, p, "Send")
	p.Press(browser.Enter)
	p.WaitFor(`document.activeElement.name === "to"`)
	browser.Eval[bool](p, "!document.activeElement.setSelectionRange(6, 6)")
	p.Press(browser.Down + browser.Enter)
	p.WaitText(".preview .notice.warn", "nobody")
	p.Press(browser.Enter)
	p.WaitText("dialog", "It goes to 2 people")
	tabTo(t, p, "Confirm")
	p.Press(browser.Enter)
	c := s.sentCard(p)
	if options := c.Tally[0].Options; !slices.Equal(c.To.Users, []string{"zhaoliu", "nobody"}) || len(options) != 2 || options[0].Text != "rice/fish" {
		t.Errorf("it went to %q with %v", c.To.Users, options)
	}
}
