package page_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/wecomsim"
)

const notMember = "你不是本应用的成员"

// wayBack begins a sign-in, and returns the address to which WeCom sends the visitor.
func (p *phone) wayBack(address string) string {
	defer func() { p.client.CheckRedirect = nil }()
	return p.get(p.stopAtRedirects().get(address).header.Get("Location")).header.Get("Location")
}

func (p *phone) session() (value string) {
	address, _ := url.Parse(home)
	for _, cookie := range p.client.Jar.Cookies(address) {
		if cookie.Name == "dibs_session" {
			value = cookie.Value
		}
	}
	return value
}

func TestSignIn_LandsOnALongLink(t *testing.T) {
	run(t, func(f *fixture) {
		link := home + "cards/" + f.create(card.Spec{Rule: card.RuleClaim}, to("lisi")).String() + "?from=" + strings.Repeat("%E5%BC%A0", 33)
		first := f.phone("lisi").stopAtRedirects().get(link)
		oauth, _ := url.Parse(first.header.Get("Location"))
		if state := oauth.Query().Get("state"); first.status != http.StatusFound || !regexp.MustCompile(`^[0-9A-Za-z]{1,128}$`).MatchString(state) {
			t.Errorf("got %d and the state %q", first.status, state)
		}
		if landed := f.phone("lisi").get(link).reads("工单"); landed.url != link {
			t.Errorf("landed on %s", landed.url)
		}
		f.phone("lisi").get(link + strings.Repeat("x", 5000)).reads("我的卡片 李四")
	})
}

func TestSignIn_ReturnMayBeLoadedTwiceAndByTwoTabs(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.phone("lisi")
		first, second := p.wayBack(home+"lists/held"), p.wayBack(home)
		p.get(first).reads("你手上没有单")
		if again := p.get(first).reads(); again.url != home+"lists/held" || p.get(second).reads().url != home || p.signIns.Load() != 2 {
			t.Errorf("landed on %s after %d sign-ins", again.url, p.signIns.Load())
		}
	})
}

func TestSignIn_GivesNothingToAnybodyElse(t *testing.T) {
	for name, start := range map[string]func(*testing.T, func(*fixture)){"directory": run, "none": withoutDirectory} {
		t.Run(name, func(t *testing.T) {
			start(t, func(f *fixture) {
				// The stored directory still has them all as members.
				f.Sim.EditUser("lisi", func(u *wecomsim.User) { u.Status = wecomsim.Left })
				f.Sim.EditUser("wangwu", func(u *wecomsim.User) { u.Status = wecomsim.Disabled })
				f.SimApp.SetRange(wecomsim.Range{Users: []string{"zhangsan", "lisi", "wangwu"}})
				for _, visitor := range []string{"an outsider", "wwlinked/zhangsan", "lisi", "wangwu", "zhaoliu"} {
					p := f.phone(visitor)
					refused := p.get(home).shows(http.StatusForbidden, notMember)
					if p.get(refused.url).shows(http.StatusForbidden); p.session() != "" || p.signIns.Load() != 1 {
						t.Errorf("%s has the session %q after %d sign-ins", visitor, p.session(), p.signIns.Load())
					}
				}
				f.speak(face.English)
				f.phone("an outsider").get(home).shows(http.StatusForbidden, "Not a member")
				f.phone("zhangsan").get(home).reads("My cards")
			})
		})
	}
}

func TestSignIn_BelongsToTheBrowserThatBeganIt(t *testing.T) {
	run(t, func(f *fixture) {
		back, victim := f.phone("lisi").wayBack(home), f.phone("zhangsan")
		victim.get(back).shows(http.StatusForbidden, "登录没有完成")
		victim.wayBack(home)
		victim.get(back).shows(http.StatusForbidden)
		cookieless := f.phone("lisi")
		cookieless.client.Jar = nil
		cookieless.get(home).shows(http.StatusForbidden, "Cookie")
		if calls := f.Sim.Count(wecomsim.SignIn); calls != 0 || victim.session() != "" || cookieless.signIns.Load() != 1 {
			t.Errorf("WeCom was asked %d times; session %q", calls, victim.session())
		}
		// "../../\\evil.example", unsigned.
		if landed := victim.get(home).get(home + "back/Li4vLi4vXGV2aWwuZXhhbXBsZQ"); landed.url != home {
			t.Errorf("landed on %s", landed.url)
		}
	})
}

func TestSignIn_WhileWeComIsInTrouble(t *testing.T) {
	run(t, func(f *fixture) {
		f.Sim.FailNext(wecomsim.SignIn, wecomsim.Fault{Errcode: 50001})
		p := f.phone("lisi")
		p.get(home).shows(http.StatusServiceUnavailable, "服务暂时不可用").lacks("50001")
		f.Sim.FailNext(wecomsim.GetUser, wecomsim.Fault{Errcode: 48009}, wecomsim.Fault{Errcode: 48009})
		p.get(home).reads("李四")
		f.Sim.AddUsers(wecomsim.User{ID: "newcomer"})
		f.phone("newcomer").get(home).shows(http.StatusServiceUnavailable)
		f.phone("newcomer").get(home).reads()
	})
}

func TestSession_EndsForSomebodyWhoLeaves(t *testing.T) {
	run(t, func(f *fixture) {
		id := f.create(card.Spec{Rule: card.RuleApprove}, to("lisi", "wangwu"))
		before := f.phone("lisi").open(id)
		f.Sim.RemoveUser("lisi")
		f.must(f.directory.Directories.Sync(f.t.Context(), "ops"))
		for _, s := range []screen{before.get(home), before.open(id), before.get(home + "lists/waiting"), before.search("王"), before.tap("同意")} {
			s.shows(http.StatusForbidden, notMember).lacks("工单", "王五")
		}
		if f.card(id).State != card.Open {
			t.Error("they approved it")
		}
	})
}

func TestSession_IsShortSignedAndForOneApp(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.phone("lisi")
		session := p.get(home).session()
		opens := func(address, session string) bool {
			return f.phone("").stopAtRedirects().do(http.MethodGet, address, nil, "Cookie", "dibs_session="+session).status == http.StatusOK
		}
		text, signature, _ := strings.Cut(session, ".")
		other, _, _ := strings.Cut(f.phone("wangwu").get(home).session(), ".")
		if !opens(home, session) || opens(site+"/me/hr/", session) || opens(home, other+"."+signature) || opens(home, text+".") || opens(home, "lisi") {
			t.Error("a session is good elsewhere, or can be changed")
		}
		for i, keys := range [][]string{{"next", "key"}, {"next"}} {
			f.nodes[0].Reload(settings(keys...))
			f.nodes[1].Reload(settings(keys...))
			if opens(home, session) != (i == 0) {
				t.Errorf("with the keys %q", keys)
			}
		}

		id := f.create(card.Spec{Rule: card.RuleClaim, Hold: true}, to("lisi"))
		shown := p.open(id)
		time.Sleep(59 * time.Minute)
		session = p.session()
		shown = shown.tap("抢单").reads("抢单成功")
		if opens(home, session) || p.signIns.Load() != 3 {
			t.Errorf("an old session was not renewed: %d sign-ins", p.signIns.Load())
		}
		session = p.session()
		time.Sleep(61 * time.Minute)
		shown.form("完成").send("Cookie", "dibs_session="+session).shows(http.StatusForbidden, "登录已过期")
	})
}

func TestSession_CookieIsKeptFromScriptsAndOtherSites(t *testing.T) {
	run(t, func(f *fixture) {
		p := f.phone("lisi")
		back := p.wayBack(home)
		secure := settings("key")
		app := secure.Apps["ops"]
		app.URL = "https://" + host
		secure.Apps["ops"] = app
		f.nodes[0].Reload(secure)
		f.nodes[1].Reload(secure)
		cookie := p.stopAtRedirects().get(back).header.Get("Set-Cookie")
		if !strings.HasSuffix(cookie, "; Path=/me/ops/; Max-Age=3600; HttpOnly; Secure; SameSite=Lax") {
			t.Errorf("got %s", cookie)
		}
	})
}

func TestPage_IsOffUnlessConfiguredAndRaised(t *testing.T) {
	atFormat1(t, func(f *fixture) {
		p := f.phone("lisi")
		p.get(home).shows(http.StatusConflict, "dibs member raise-format")
		p.get(site + "/me/other/").shows(http.StatusNotFound)
		p.get(site + "/WW_verify_other.txt").shows(http.StatusNotFound)
		if proof := p.get(site + "/WW_verify_Ab1.txt"); proof.html != "Ab1" || p.signIns.Load() != 0 {
			t.Errorf("the proof is %q", proof.html)
		}
	})
}
