package wecomsim

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"
)

var (
	signInQuery   = "?appid=" + DefaultCorpID + "&agentid=1000017&state=abc123&redirect_uri=" + url.QueryEscape("https://dibs.example:8443/back?a=1")
	authorizeLink = "http://wecom" + AuthorizePath + signInQuery + "&response_type=code&scope=snsapi_base#wechat_redirect"
)

// codeFor opens the link as the visitor, and returns the query for its code.
func (f *fixture) codeFor(link, visitor string) string {
	f.Helper()
	target, err := f.sim.Authorize(link, visitor)
	f.check(err)
	code, ok := strings.CutPrefix(target, "https://dibs.example:8443/back?a=1&")
	equal(f, ok && strings.HasSuffix(code, "&state=abc123"), true)
	return code
}

func TestSignIn_SaysWhoTheVisitorIs(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		f.app.SetTrustedDomain("dibs.example:8443")
		f.app.SetRange(Range{})
		for visitor, want := range map[string]string{
			"zhangsan":  `"userid":"ZhangSan"}`,
			"wwOther/x": `"userid":"wwOther/x"}`,
			"stranger":  `"errmsg":"ok","openid":"` + OpenID("stranger") + `"}`,
		} {
			contains(f, f.call(SignIn, f.codeFor(authorizeLink, visitor), "").raw, want)
		}
		f.sim.SetSwitches(Switches{OnlyOldSignIn: true})
		code := f.codeFor(authorizeLink, "lisi")
		response, err := f.client.Get("http://wecom/cgi-bin/auth/getuserinfo?access_token=" + f.token + "&" + code)
		f.check(err)
		response.Body.Close()
		equal(f, response.StatusCode, http.StatusNotFound)
		contains(f, f.call(OldSignIn, code, "").raw, `"UserId":"lisi"`)
		f.wantViolations(0)
	})
}

func TestSignIn_CodeServesOnceWithinFiveMinutesOnTheTrustedDomain(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		f.app.SetTrustedDomain("dibs.example")
		equal(f, f.call(SignIn, f.codeFor(authorizeLink, "lisi"), "").Errcode, 50001)
		f.app.SetTrustedDomain("dibs.example:8443")
		used, unused := f.codeFor(authorizeLink, "lisi"), f.codeFor(authorizeLink, "lisi")
		time.Sleep(visitLife - time.Second)
		equal(f, f.call(SignIn, used, "").Errcode, 0)
		equal(f, f.call(SignIn, used, "").Errcode, 40029)
		time.Sleep(time.Second)
		equal(f, f.call(SignIn, unused, "").Errcode, 40029)
	})
}

func TestSignIn_RefusesAMalformedLink(t *testing.T) {
	for old, changed := range map[string]string{
		"abc123": "a-b_c", "state=": "state=" + strings.Repeat("a", 123), "#wechat_redirect": "", "agentid": "agent",
		DefaultCorpID: "wwOther", "snsapi_base": "all", "https": "javascript", AuthorizePath: ScanPath,
	} {
		inBubble(t, Switches{}, func(f *fixture) {
			_, err := f.sim.Authorize(strings.Replace(authorizeLink, old, changed, 1), "lisi")
			equal(f, err != nil, true)
			f.wantViolations(1)
		})
	}
}

func TestSignIn_ScanningNeedsTheRange(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		link := "http://wecom" + ScanPath + signInQuery + "&login_type=CorpApp"
		f.app.SetRange(Range{Users: []string{"lisi"}})
		f.codeFor(link, "lisi")
		_, err := f.sim.Authorize(link, "wangwu")
		equal(f, err, errOutOfRange)
	})
}

func TestSignIn_PageTakesTheVisitorFromTheQueryOrACookie(t *testing.T) {
	f := &fixture{T: t, sim: New(Config{})}
	defer f.sim.Close()
	f.app, f.client = f.sim.AddApp(AppConfig{}), &http.Client{Transport: f.sim}
	f.app.SetTrustedDomain("dibs.example:8443")
	f.sim.AddUsers(User{ID: "ann"}, User{ID: "bob"})
	f.fetchToken()
	apiURL, _, err := f.sim.Listen("127.0.0.1:0")
	f.check(err)
	for _, test := range []struct{ query, cookie, want string }{{"", "ann", "ann"}, {"bob", "ann", "bob"}, {"", "", ""}} {
		link := strings.NewReplacer("http://wecom", apiURL, "#", "&"+Visitor+"="+test.query+"#").Replace(authorizeLink)
		request, err := http.NewRequest(http.MethodGet, link, nil)
		f.check(err)
		request.AddCookie(&http.Cookie{Name: Visitor, Value: test.cookie})
		response, err := http.DefaultTransport.RoundTrip(request)
		f.check(err)
		response.Body.Close()
		if test.want == "" {
			equal(f, response.StatusCode, http.StatusForbidden)
			continue
		}
		target, err := response.Location()
		f.check(err)
		contains(f, f.call(SignIn, target.RawQuery, "").raw, `"userid":"`+test.want+`"`)
	}
}
