//go:build system

package demo

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"

	"dibs/internal/e2e/browser"
)

var phones = []string{"zhangsan", "lisi", "wangwu"}

// A tour is a visitor in front of the playground.
type tour struct {
	*browser.Page
	visitor
}

// newest selects a part of the last message on a phone.
func newest(phone, part string) string {
	return fmt.Sprintf("#phone-%s .message:last-child %s", phone, part)
}

func (u tour) send(kind, title string) {
	u.t.Helper()
	u.Click(fmt.Sprintf("#send [data-kind=%s]:not([aria-busy])", kind))
	if kind == "group" {
		u.WaitText(newest("group", ""), title)
	} else {
		u.allShow(title)
	}
}

func (u tour) press(phone, label string) {
	u.t.Helper()
	u.ClickText(newest(phone, ".key:not([aria-busy])"), label)
}

func (u tour) allShow(text string) {
	u.t.Helper()
	for _, phone := range phones {
		u.WaitText(newest(phone, ""), text)
	}
}

// race returns the winner, once the page has shown 500 answers and one winner.
func (u tour) race(label string) string {
	u.t.Helper()
	u.ClickText("#race button", label)
	u.WaitCount("#race button[aria-busy]", 0)
	u.WaitCount("#race .crowd .won", 1)
	u.WaitCount("#race .crowd .answered", crowdSize-1)
	u.WaitText("#race .note.good", "500")
	return u.Texts("#race dd b")[0]
}

// The parts share one demo and one browser, which take the most time.
func TestPlayground(t *testing.T) {
	v, _ := startDemo(t, crowdSize)
	u := tour{browser.Open(t), v}
	u.Speak("zh-CN")
	u.Visit(v.page)
	u.WaitText(".disclaimer", "模拟器")
	u.Screenshot("playground-first")

	u.raceThroughFailover()
	u.pressJustTooLate()
	u.pressEachKind()
	u.handOverOnThePage()
	u.loseAndRegainMajority()
	u.switchMemberMidVote()
	u.readHostileTextAsText()
	u.useKeyboardOnNarrowScreen()
}

// With DIBS_SCREENSHOTS set, this poses the page for the two READMEs.
func TestPlayground_Portraits(t *testing.T) {
	if os.Getenv("DIBS_SCREENSHOTS") == "" {
		t.Skip("set DIBS_SCREENSHOTS to the folder for the pictures")
	}
	v, _ := startDemo(t, crowdSize)
	u := tour{browser.Open(t), v}
	u.Resize(browser.Viewport{Width: 1280, Height: 900})
	for language, words := range map[string]struct{ file, race, groupRace, passed string }{
		"zh": {"playground", "同时抢单", "在群里抢", "本步已通过"},
		"en": {"playground-en", "Race", "Race in the group", "Step passed"},
	} {
		v.expect("POST /sim/start-nodes", "", http.StatusOK, "running")
		u.Visit(v.page + "/?lang=" + language)
		u.race(words.groupRace)
		u.send("group", "B2")
		u.WaitCount("#send [aria-busy]", 0)
		u.Click("#race [type=checkbox]")
		u.race(words.race)
		u.WaitCount(".presence.online", 1)
		u.Click("#send [data-kind=steps]")
		u.WaitText(newest("wangwu", ""), "¥12,800")
		u.WaitCount("#send [aria-busy]", 0)
		u.press("wangwu", "")
		u.WaitText(newest("lisi", ""), "¥12,800")
		u.WaitText(newest("wangwu", ".dead"), words.passed)
		u.Click(newest("zhangsan", ".open"))
		u.onPage("zhangsan", `page.querySelector(".steps")`)
		u.WaitFor("document.getAnimations().length === 0")
		u.Screenshot(words.file)
	}
}

func (u tour) raceThroughFailover() {
	u.allShow(u.race("同时抢单"))
	u.WaitText(newest("group", ""), u.race("在群里抢"))

	old := u.Texts("#cluster .leader strong")
	u.Click("#race [type=checkbox]")
	u.allShow(u.race("同时抢单"))
	u.WaitText("#cluster .note", "已接管")
	if stopped := u.Texts("#cluster .stopped strong"); len(old) != 1 || !slices.Equal(stopped, old) {
		u.t.Errorf("%q led, but %q is stopped", old, stopped)
	}
}

// The page is kept from seeing the redraw, as a phone is for a moment.
func (u tour) pressJustTooLate() {
	u.send("claim", "待接单")
	browser.Eval[bool](u.Page, `(real => {
		const thawed = new Promise(thaw => window.thaw = thaw);
		window.fetch = (url, options) => url.includes("state") ? thawed.then(() => real(url)) : real(url, options);
		return true;
	})(fetch)`)
	u.press("lisi", "抢单")
	u.WaitText("#phone-lisi .note.good", "抢单成功")
	u.expect("GET /sim/card?user=wangwu&until=李四", "", http.StatusOK, "已接单")
	u.press("wangwu", "抢单")
	u.WaitText("#phone-wangwu .note.bad", "手慢了")
	browser.Eval[bool](u.Page, "!thaw()")
}

func (u tour) pressEachKind() {
	u.WaitText("#phone-wangwu .note", "手慢了")
	u.send("hold", "机房巡检")
	u.WaitCount(".phone .note:not(:empty)", 0)
	u.Choose(newest("lisi", "select"), browser.Eval[string](u.Page, `document.querySelector("`+newest("lisi", "option:last-child")+`").value`))
	u.press("lisi", "抢单")
	u.WaitText("#phone-lisi .note", "抢单成功")
	u.allShow("已由 李四 接单")
	u.allShow("到场时间今天")
	u.press("wangwu", "完成")
	u.WaitText("#phone-wangwu .note.bad", "只有接单人可以操作")
	u.press("lisi", "退回")
	u.allShow("重新开放")

	u.send("vote", "周五聚餐")
	for i, choice := range []string{"烤鸭", "火锅", "烤鸭"} {
		u.ClickText(newest(phones[i], "label"), choice)
	}
	u.press("zhangsan", "提交")
	u.WaitText(newest("zhangsan", ""), "你的选择：烤鸭")
	for _, phone := range phones[1:] {
		u.press(phone, "提交")
	}
	u.allShow("烤鸭 2 票 · 火锅 1 票")

	u.send("form", "值班登记")
	u.send("received", "消防演练")
	u.Screenshot("playground-form")
	u.send("notice", "12 / 12")
	u.send("news", "新办公区")
	u.Screenshot("playground-news")
	u.send("alert", "DiskFull")
	u.press("zhangsan", "我来处理")
	u.allShow("已由 张三 认领")
	u.Click("#send [data-kind=resolved]")
	u.WaitText("#send .note.warn", "最多 10 秒后更新")
	u.Click("#send [data-kind=resolved]:not([aria-busy])")
	u.WaitText("#send .note.bad", "告警已经恢复")
	u.allShow("已恢复")

	u.send("approval", "采购申请")
	u.press("zhangsan", "同意")
	u.WaitText("#phone-zhangsan .note", "你已同意 1/2")
	u.press("wangwu", "驳回")
	u.allShow("已由 王五 驳回")

	u.WaitText(".presence", "机器人在线")
	u.Click("#phone-group .composer button")
	u.WaitText(newest("group", "code"), chatID)
	u.send("group", "待接单")
	u.ClickText(".viewers label", "王五")
	u.press("group", "抢单")
	u.WaitText("#phone-group .note", "王五")
	u.ClickText(".viewers label", "李四")
	u.WaitText(newest("group", ""), "已由 王五 接单")
	u.Screenshot("playground-kinds")
}

// onPage waits until an expression holds of the page on a phone, which it knows as page.
func (u tour) onPage(phone, expression string) {
	u.t.Helper()
	u.WaitFor(fmt.Sprintf(`(page => %s)(document.querySelector("#phone-%s iframe").contentDocument)`, expression, phone))
}

// Two phones are signed in at once, while a node is down.
func (u tour) handOverOnThePage() {
	u.Click("#send [data-kind=handover]:not([aria-busy])")
	u.WaitText("#send .note", "个人页面")
	u.ClickText(newest("zhangsan", ".open"), "只读权限")
	u.onPage("zhangsan", `(page.querySelector("[name=q]").value = "李四", !page.querySelector(".search button").click())`)
	u.onPage("zhangsan", `!page.querySelector("[name=assign]").click()`)
	u.onPage("zhangsan", `page.querySelector(".news.good").textContent === "已转交给 李四"`)
	u.WaitText(newest("lisi", ""), "只读权限")
	u.Click("#phone-lisi .app-menu button")
	u.onPage("lisi", `page.querySelector("header").textContent.includes("李四") && page.querySelector("#waiting").textContent.includes("只读权限")`)
	u.Screenshot("playground-page")
	u.ClickText("#phone-lisi .browser button", "关闭")
	u.WaitCount("iframe", 1)
}

// One node is already down.
func (u tour) loseAndRegainMajority() {
	u.send("claim", "待接单")
	u.ClickText("#cluster button", "停掉主节点")
	u.WaitText("#cluster .note.bad", "未过半数")
	u.press("wangwu", "抢单")
	u.WaitText("#phone-wangwu .note.bad", "503")
	u.press("group", "")
	u.WaitText("#phone-group .note.warn", "点击丢失")
	u.Click("#send [data-kind=vote]")
	u.WaitText("#send .note.bad", "请先启动其他节点")
	u.Screenshot("playground-down")

	u.ClickText("#cluster button", "全部启动")
	u.WaitCount("#cluster button[aria-busy], #cluster .stopped", 0)
	u.press("wangwu", "抢单")
	u.allShow("已由 王五 接单")
}

func (u tour) switchMemberMidVote() {
	u.create(`{"bot": "oncall", "to": {"chat": "` + chatID + `"}, "rule": "poll", "title": "去哪", "options": ["甲", "乙"]}`)
	u.ClickText(newest("group", "label"), "乙")
	u.ClickText(".viewers label", "王五")
	u.WaitText(newest("group", ""), "去哪")
	u.WaitCount("#phone-group .card :checked", 0)
}

func (u tour) readHostileTextAsText() {
	const hostile = `<img src=x><b>&amp;</b>`
	u.create(fmt.Sprintf(`{"app": "ops", "rule": "claim", "title": %[1]q, "text": %[1]q, "fields": [{"name": "<i>", "value": %[1]q}],
		"link": "https://example.com/", "to": {"tags": [1]}}`, hostile))
	for _, part := range []string{"strong", "p", "dd"} {
		u.WaitText(newest("lisi", part), hostile)
	}
	u.WaitCount(".card :is(img, b, i, a)", 0)
}

func (u tour) useKeyboardOnNarrowScreen() {
	u.Resize(browser.Phone)
	u.Prefer(browser.Dark)
	u.ClickText("nav a", "English")
	u.WaitText(".disclaimer", "Simulator")
	u.WaitCount("#phone-lisi .message", 1) // the one that was no sample
	u.TabTo("#send [data-kind=claim]")
	u.Press(browser.Enter)
	u.allShow("Ticket 10")
	u.TabTo(newest("lisi", ".key"))
	u.Press(browser.Enter)
	u.allShow("Claimed by 李四")
	u.WaitFor(`document.activeElement.matches("#phone-lisi .message")`) // though it was redrawn
	if width := browser.Eval[int64](u.Page, "document.documentElement.scrollWidth"); width > browser.Phone.Width {
		u.t.Errorf("the page is %d px wide on a phone", width)
	}
	u.Screenshot("playground-narrow")
}
