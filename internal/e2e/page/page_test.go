//go:build system

package page

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dibs/internal/e2e/browser"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A site is one node with a page, and one browser that is anybody's phone in turn.
type site struct {
	*rig.Cluster
	*browser.Page
	t *testing.T
	// wecom stands for signing in to WeCom as somebody else.
	wecom    string
	language string
}

func startSite(t *testing.T) *site {
	company := rig.StartCompany(t, wecomsim.Config{}, 0)
	company.Sim.PutDepartments(wecomsim.Department{ID: 2, Name: "Finance"})
	company.Sim.AddUsers(
		wecomsim.User{ID: "ann", Name: "Ann Lee"}, wecomsim.User{ID: "bob", Name: "Bob Carter"},
		wecomsim.User{ID: "cy", Name: "Cy Okafor", Departments: []int{2}}, wecomsim.User{ID: "di", Name: "Di Wu", Departments: []int{2}},
	)
	s := &site{t: t, language: "zh"}
	s.Cluster = rig.Start(t, rig.Options{Nodes: 1, Company: company, Prepare: func(_ *rig.Cluster, n *rig.Node) error {
		company.App.SetTrustedDomain(n.CallbackAddress)
		rig.Check(t, os.WriteFile(filepath.Join(n.Dir, "WW_verify_a1.txt"), []byte("a1"), 0o600))
		keys := fmt.Sprintf("page_url = %q\noauth_url = %q\nverify_file = \"WW_verify_a1.txt\"\n", "http://"+n.CallbackAddress, company.APIURL+wecomsim.AuthorizePath)
		return n.EditConfig(func(text string) string { return strings.Replace(text, "[apps.ops]\n", "[apps.ops]\n"+keys, 1) })
	}})
	s.call(http.MethodPost, "/v1/directory/ops/sync", "{}")

	// Cookies belong to a host, whatever its port.
	wecom := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, ok := strings.CutPrefix(r.URL.Path, "/as/"); ok {
			http.SetCookie(w, &http.Cookie{Name: wecomsim.Visitor, Value: user, Path: "/"})
			http.SetCookie(w, &http.Cookie{Name: "dibs_session", Path: "/me/ops/", MaxAge: -1})
			http.Redirect(w, r, r.FormValue("to"), http.StatusFound)
		}
	}))
	t.Cleanup(wecom.Close)
	s.wecom, s.Page = wecom.URL, browser.Open(t)
	s.Visit(company.APIURL + wecomsim.AuthorizePath + "x")
	s.Visit(s.address("/WW_verify_a1.txt"))
	s.WaitText("body", "a1")
	return s
}

func (s *site) address(path string) string { return "http://" + s.Nodes[0].CallbackAddress + path }

func (s *site) call(method, path, body string) {
	s.t.Helper()
	rig.Check(s.t, s.API().Call(s.t.Context(), method, path, body, nil))
}

// send makes a card, and returns where a tap on bob's copy leads.
func (s *site) send(body string) (id, link string) {
	s.t.Helper()
	id = rig.Must(rig.Post[view.Card](s.t.Context(), s.API(), "/v1/cards", `{"app": "ops", `+body+`}`))(s.t).ID
	if theirs := rig.Must(rig.Await(s.t.Context(), &s.Company.App.Board, id, "bob"))(s.t); theirs.Action != nil {
		link = theirs.Action.URL
	}
	return id, link
}

func (s *site) openAs(user, link, heading string) {
	s.t.Helper()
	s.Visit(s.wecom + "/as/" + user + "?to=" + link)
	s.WaitText("h1", heading)
}

// flaws lists what is wrong with the open page, whatever it shows.
const flaws = `(() => {
	const all = selector => [...document.querySelectorAll(selector)].filter(e => e.checkVisibility());
	return [
		...all("main *").filter(e => e.getBoundingClientRect().right > WIDTH).map(e => "too wide: " + e.outerHTML),
		...all("button, select, textarea").filter(e => e.offsetHeight < 44).map(e => "too small to tap: " + e.outerHTML),
		...all("input, select, textarea").filter(e => e.labels.length === 0).map(e => "no label: " + e.outerHTML),
		...all("script").map(() => "a script"),
		...document.documentElement.lang === "en" ? document.body.innerText.match(/\p{Script=Han}+/gu) ?? [] : [],
		...getComputedStyle(document.body).backgroundColor === "COLOUR" ? [] : ["the wrong colours"],
	].slice(0, 5).map(flaw => flaw.slice(0, 200));
})()`

// look checks the open page on a dark desk and on a light phone. With DIBS_SCREENSHOTS set, it leaves their pictures.
func (s *site) look(name string) {
	s.t.Helper()
	for _, way := range []struct {
		name, colour string
		viewport     browser.Viewport
		scheme       browser.Scheme
	}{{"desk", "rgb(17, 21, 27)", browser.Desktop, browser.Dark}, {"phone", "rgb(243, 245, 248)", browser.Phone, browser.Light}} {
		s.Resize(way.viewport)
		s.Prefer(way.scheme)
		for _, flaw := range browser.Eval[[]string](s.Page, strings.NewReplacer("WIDTH", fmt.Sprint(way.viewport.Width), "COLOUR", way.colour).Replace(flaws)) {
			s.t.Errorf("%s, %s, %s: %s", name, s.language, way.name, flaw)
		}
		s.Screenshot("page-" + name + "-" + s.language + "-" + way.name)
	}
}

// The parts share one node and one browser, which take the most time.
func TestPage(t *testing.T) {
	s := startSite(t)
	s.call(http.MethodPut, "/v1/rotas/db", `{"app": "ops", "fallback": ["ann"], "layers": [{"users": ["bob", "di"], "start": "2026-01-05T09:00", "turn": "2w"}]}`)
	s.approveByTouch()
	s.readListsAndAskForCover()

	rig.Check(t, s.Nodes[0].Set("language", `"en"`))
	s.Nodes[0].Reload()
	s.language = "en"
	rig.Eventually(t, func() error {
		if !strings.Contains(s.Nodes[0].Log(), "msg=reloaded") {
			return errors.New("the node has not reloaded")
		}
		return nil
	})
	s.voteAndHandOverByKeyboard()
	s.openAs("outsider", s.address("/me/ops/"), "Not a member")
	s.look("outsider")
}

func (s *site) approveByTouch() {
	id, link := s.send(`"rule": "approve", "title": "采购：显示器 12 台，共 19,200 元", "requester": "ann", "reasons": ["预算不足"],
		"text": "新办公区下月启用。\n` + strings.Repeat("现有显示器已使用六年，其中五台有坏点。", 10) + strings.Repeat("x", 90) + `",
		"fields": [{"name": "金额", "value": "¥19,200"}, {"name": "供应商和合同编号", "value": "华东办公设备有限公司 HT-2027-0412"}],
		"steps": [{"name": "主管", "to": {"users": ["bob"]}}, {"name": "财务", "to": {"users": ["cy"]}}, {"to": {"users": ["bob"]}}]`)
	s.Resize(browser.Phone)
	s.openAs("bob", link, "采购")
	s.Type("#moves textarea", "OK, 分两批到货")
	s.ClickText("#moves button", "同意")
	s.WaitText(".news.good", "你已同意")
	rig.Eventually(s.t, func() error {
		if theirs, _ := s.Company.App.Copy(id, "bob"); !strings.Contains(theirs.Text(), "本步已通过") || theirs.Action.URL != link {
			return fmt.Errorf("his copy has %+v and\n%s", theirs.Action, theirs.Text())
		}
		return nil
	})

	s.openAs("cy", link, "采购")
	s.WaitText(".history blockquote", "OK, 分两批到货")
	s.Type("[name=q]", "i")
	s.ClickText("button", "查找")
	s.WaitText(".people li", "Di Wu")
	s.look("approval")
	s.ClickText(".people button", "加签")
	s.WaitText(".news.good", "还需 Di Wu 同意")
	s.Choose("#moves select", "预算不足")
	s.ClickText("#moves button", "驳回")
	s.WaitText(".outcome", "预算不足")
	s.look("rejected")
}

func (s *site) readListsAndAskForCover() {
	s.send(`"rule": "approve", "title": "Leave: 3 days", "requester": "bob", "to": {"users": ["ann", "bob"]}`)
	s.send(`"rule": "claim", "title": "Ticket 4711", "expires_in": "2h", "to": {"users": ["bob"]}`)
	s.openAs("bob", s.address("/me/ops/"), "我的卡片")
	s.Click("#shifts summary")
	s.look("home")
	s.ClickText("#shifts button", "求替班")
	s.WaitText("h1", "Bob Carter 请人替班")
	s.ClickText("nav a", "我的卡片")
	s.WaitText("#shifts a", "已求替班")
	s.WaitCount("#shifts li:first-child button", 0)
}

func (s *site) voteAndHandOverByKeyboard() {
	s.send(`"rule": "poll", "title": "Friday's dinner", "options": ["Hotpot", "Roast duck"], "multiple": true, "to": {"users": ["bob", "cy"]}`)
	s.openAs("bob", s.address("/me/ops/"), "My cards")
	s.look("home")
	s.TabTo("#waiting a")
	s.Press(browser.Enter)
	s.WaitText("h1", "dinner")
	s.look("vote")
	s.TabTo("[value='Roast duck']")
	s.Press(" ")
	s.TabTo("#moves button")
	s.Press(browser.Enter)
	s.WaitText(".outcome", "You chose: Roast duck")

	_, link := s.send(`"rule": "claim", "hold": true, "hold_for": "30m", "title": "Ticket 4712", "text": "The projector has no signal.", "to": {"users": ["bob"]}`)
	s.Resize(browser.Desktop)
	s.Visit(link)
	s.TabTo("#moves button")
	s.Press(browser.Enter)
	s.WaitText(".news.good", "You got it")
	s.TabTo("[name=q]")
	s.Press("cy" + browser.Enter)
	s.WaitText(".people li", "Cy Okafor")
	s.look("held")
	s.TabTo("#others textarea")
	s.Press("I am away" + browser.Tab + browser.Enter)
	s.WaitText(".news.good", "Handed over to Cy Okafor")
	s.WaitText(".history blockquote", "I am away")
}
