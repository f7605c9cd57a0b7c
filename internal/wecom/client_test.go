package wecom

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"dibs/internal/card"
	"dibs/internal/face"
)

const (
	appSecret    = "s3cr3t/+="
	responseCode = "c0de-of-a-press"
)

// scriptedAPI hands out tokens, and answers every other call by its script.
type scriptedAPI struct {
	script func(r *http.Request) string
	// refuseToken, if set, is the answer to gettoken.
	refuseToken string

	mu       sync.Mutex
	calls    map[string]int
	lastBody string
}

func (s *scriptedAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	path := strings.TrimPrefix(r.URL.Path, "/cgi-bin/")
	s.mu.Lock()
	s.calls[path]++
	answer := fmt.Sprintf(`{"access_token":"t0ken-%d","expires_in":7200}`, s.calls[path])
	if r.Body != nil {
		body, _ := io.ReadAll(r.Body)
		s.lastBody = string(body)
	}
	s.mu.Unlock()
	time.Sleep(20 * time.Millisecond)
	if path != "gettoken" {
		answer = s.script(r)
	} else if s.refuseToken != "" {
		answer = s.refuseToken
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(answer))}, nil
}

func (s *scriptedAPI) count(path string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[path]
}

func answering(answer string) *scriptedAPI {
	return &scriptedAPI{calls: map[string]int{}, script: func(*http.Request) string { return answer }}
}

func appAt(url string) AppSettings {
	return AppSettings{CorpID: sampleCorp, AgentID: 7, Secret: appSecret, APIURL: url}
}

func openApps(t *testing.T, s AppSettings, options Options) (*Apps, *Client) {
	t.Helper()
	options.Logger = slog.New(slog.DiscardHandler)
	apps, err := NewApps(map[string]AppSettings{"ops": s}, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(apps.Close)
	c, _ := apps.Client("ops")
	return apps, c
}

func scriptedClient(t *testing.T, api *scriptedAPI) *Client {
	t.Helper()
	_, c := openApps(t, appAt("http://127.0.0.1"), Options{Transport: api})
	return c
}

func redraw(ctx context.Context, c *Client) error {
	return c.Update(ctx, responseCode, face.Face{ReplaceText: "完成"})
}

func checkNoSecrets(t *testing.T, err error) {
	t.Helper()
	for _, secret := range []string{"s3cr3t", "t0ken", responseCode, "hunter2"} {
		if strings.Contains(fmt.Sprintf("%v %#v", err, err), secret) {
			t.Errorf("%q holds %q", err, secret)
		}
	}
}

func TestClient_Send(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := answering(`{"errcode":0,"response_code":"c1","invaliduser":"lisi|wangwu","unlicenseduser":"Omar"}`)
		c := scriptedClient(t, api)
		f := face.Face{
			Type: face.Buttons, Heading: face.Heading{Title: "<b>$userName=boss$"}, ReplaceText: "never sent",
			Action:  face.Target{Type: face.OpensURL, URL: "https://x.example/?a=1&b=2"},
			Buttons: []face.Button{{Text: "抢单", Key: "claim"}},
		}
		sent, err := c.Send(t.Context(), card.Audience{Users: []string{"ZhangSan", "LiSi"}, Departments: []int64{2, 3}}, "t1", f)
		if err != nil || sent.Code != "c1" || !slices.Equal(sent.Unreachable, []string{"lisi", "wangwu", "omar"}) {
			t.Errorf("got %+v, %v", sent, err)
		}
		want := `{"touser":"ZhangSan|LiSi","toparty":"2|3","msgtype":"template_card","agentid":7,"template_card":{` +
			`"card_type":"button_interaction","main_title":{"title":"<b>$userName=boss$"},` +
			`"card_action":{"type":1,"url":"https://x.example/?a=1&b=2"},"button_list":[{"text":"抢单","key":"claim"}],"task_id":"t1"}}`
		if api.lastBody != want {
			t.Errorf("sent %s\nwant %s", api.lastBody, want)
		}
	})
}

func TestClient_UpdateGreysButtonsForAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := answering(`{"errcode":0,"invaliduser":["lisi"]}`)
		err := redraw(t.Context(), scriptedClient(t, api))
		if want := `{"agentid":7,"response_code":"c0de-of-a-press","atall":1,"button":{"replace_name":"完成"}}`; err != nil || api.lastBody != want {
			t.Errorf("sent %s, %v", api.lastBody, err)
		}
	})
}

func TestClient_ClassifiesAndCountsRefusals(t *testing.T) {
	for code, want := range map[int]Class{
		-1: Retry, 45009: RateLimited, 60020: Misconfigured, 60140: CodeSpent, 42022: CodeSpent, 42003: CodeSpent,
		42014: DuplicateTask, 81013: Undeliverable, 42038: Permanent, 40058: Permanent, 85002: Permanent,
		999999: UnknownCode, 846625: UnknownCode,
	} {
		synctest.Test(t, func(t *testing.T) {
			reg := prometheus.NewRegistry()
			api := answering(fmt.Sprintf(`{"errcode":%d,"errmsg":"bad t0ken-1 or %s, from ip: 203.0.113.9, more"}`, code, responseCode))
			_, c := openApps(t, appAt("http://127.0.0.1"), Options{Transport: api, Metrics: reg})
			err := redraw(t.Context(), c)
			if ClassOf(fmt.Errorf("wrapped: %w", err)) != want || CodeOf(err) != code {
				t.Errorf("%d: got %v (%v); want %v", code, ClassOf(err), err, want)
			}
			checkNoSecrets(t, err)
			if families, _ := reg.Gather(); len(families) != 1 || !strings.Contains(families[0].String(), fmt.Sprintf(`"%d"`, code)) {
				t.Errorf("%d: metrics are %v", code, families)
			}
		})
	}
}

func TestClient_Probe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if err := scriptedClient(t, answering(`{"errcode":60111}`)).Probe(t.Context()); err != nil {
			t.Errorf("a trusted address: %v", err)
		}
		err := scriptedClient(t, answering(`{"errcode":60020,"errmsg":"hint: [1], from ip: 203.0.113.9, more"}`)).Probe(t.Context())
		if ClassOf(err) != Misconfigured || !strings.Contains(err.Error(), "203.0.113.9;") || !strings.Contains(err.Error(), "企业可信IP") {
			t.Errorf("an untrusted address: %v", err)
		}
	})
}

func TestClient_RejectedTokenIsFetchedOnceForAllCallers(t *testing.T) {
	for _, code := range []int{40001, 40014, 42001} {
		synctest.Test(t, func(t *testing.T) {
			api := answering("")
			api.script = func(r *http.Request) string {
				if r.URL.Query().Get("access_token") == "t0ken-1" {
					return fmt.Sprintf(`{"errcode":%d}`, code)
				}
				return `{"errcode":0}`
			}
			c := scriptedClient(t, api)
			var wg sync.WaitGroup
			for range 100 {
				wg.Go(func() {
					if err := redraw(t.Context(), c); err != nil {
						t.Error(err)
					}
				})
			}
			wg.Wait()
			if tokens, calls := api.count("gettoken"), api.count("message/update_template_card"); tokens != 2 || calls != 200 {
				t.Errorf("%d: %d tokens and %d calls; want 2 and 200", code, tokens, calls)
			}
		})
	}
}

func TestClient_BadSecretBacksOffUntilItChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := answering(`{"errcode":0}`)
		api.refuseToken = `{"errcode":40001,"errmsg":"invalid credential"}`
		settings := appAt("http://127.0.0.1")
		apps, _ := openApps(t, settings, Options{Transport: api})
		reloadAndRedraw := func() error {
			if err := apps.Reload(map[string]AppSettings{"ops": settings}); err != nil {
				t.Fatal(err)
			}
			c, _ := apps.Client("ops")
			return redraw(t.Context(), c)
		}
		for range 360 {
			if err := reloadAndRedraw(); ClassOf(err) != Misconfigured {
				t.Fatalf("got %v", err)
			}
			time.Sleep(10 * time.Second)
		}
		if n := api.count("gettoken"); n != 7 {
			t.Errorf("tried the secret %d times in an hour; want 7", n)
		}
		api.refuseToken, settings.Secret = "", "mended"
		if err := reloadAndRedraw(); err != nil {
			t.Errorf("after the fix: %v", err)
		}
	})
}

func TestClient_StalledCallEndsAsUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := answering("")
		api.script = func(r *http.Request) string { <-r.Context().Done(); return "" }
		start := time.Now()
		err := redraw(t.Context(), scriptedClient(t, api))
		if ClassOf(err) != Retry || time.Since(start) != callTimeout {
			t.Errorf("got %v (%v) after %v", ClassOf(err), err, time.Since(start))
		}
		checkNoSecrets(t, err)
	})
}

// callsInAMinute counts the calls to path that some workers make, each as fast as it may.
func callsInAMinute(t *testing.T, path string, workers int, call func(context.Context, *Client) error) (n int) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		api := answering(`{"errcode":0}`)
		c := scriptedClient(t, api)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var wg sync.WaitGroup
		for range workers {
			wg.Go(func() {
				for call(ctx, c) == nil {
				}
			})
		}
		wg.Wait()
		n = api.count(path)
	})
	return n
}

func TestClient_StaysUnderTheLimitOfCalls(t *testing.T) {
	if n := callsInAMinute(t, "message/update_template_card", 16, redraw); n < 5000 || n > 10_000 {
		t.Errorf("made %d calls in a minute", n)
	}
}

func tokenThen(handle http.HandlerFunc) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/cgi-bin/gettoken", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"access_token":"t0ken","expires_in":7200}`)
	})
	mux.Handle("/", handle)
	return mux
}

func accept(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"errcode":0}`) }

func TestClient_TellsNotSentFromUnknown(t *testing.T) {
	server := httptest.NewServer(tokenThen(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	_, c := openApps(t, appAt(server.URL), Options{})
	check := func(when string, c *Client, want Class) {
		err := redraw(t.Context(), c)
		if ClassOf(err) != want {
			t.Errorf("%s: got %v (%v); want %v", when, ClassOf(err), err, want)
		}
		checkNoSecrets(t, err)
	}
	check("response lost", c, Retry)
	server.Close()
	check("port closed", c, Unreachable)
	settings := appAt(server.URL)
	_, c = openApps(t, settings, Options{})
	check("port closed before a token", c, Unreachable)
	settings.Proxy = strings.Replace(server.URL, "//", "//me:hunter2@", 1)
	_, c = openApps(t, settings, Options{})
	check("proxy closed", c, Unreachable)
}

func TestClient_UsesProxy(t *testing.T) {
	target := httptest.NewServer(http.NotFoundHandler())
	defer target.Close()
	proxy := httptest.NewServer(tokenThen(accept))
	defer proxy.Close()
	settings := appAt(target.URL)
	settings.Proxy = proxy.URL
	if _, c := openApps(t, settings, Options{}); redraw(t.Context(), c) != nil {
		t.Error("the call did not go through the proxy")
	}
}

func TestClient_TrustsItsRoots(t *testing.T) {
	server := httptest.NewUnstartedServer(tokenThen(accept))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	settings := appAt(server.URL + "/")
	if _, c := openApps(t, settings, Options{}); ClassOf(redraw(t.Context(), c)) != Unreachable {
		t.Error("trusted an unknown authority")
	}
	settings.Roots = x509.NewCertPool()
	settings.Roots.AddCert(server.Certificate())
	_, c := openApps(t, settings, Options{})
	if err := redraw(t.Context(), c); err != nil {
		t.Error(err)
	}
}

func TestClient_Names(t *testing.T) {
	const encrypted = "woAbCdEfGhIjKlMnOpQrStUvWxYz0123"
	synctest.Test(t, func(t *testing.T) {
		api := answering("")
		api.script = func(r *http.Request) string {
			switch r.URL.Query().Get("userid") {
			case "":
				return `{"userid_list":[{"open_userid":"` + encrypted + `","userid":"lisi"}]}`
			case "lisi":
				return `{"name":"李四"}`
			}
			return `{"errcode":60111}`
		}
		c := scriptedClient(t, api)
		start := time.Now()
		if id, pending := c.CachedRealID(encrypted, nil); id != "" || !pending || c.CachedName("LiSi") != "" || time.Since(start) != 0 {
			t.Errorf("before the look-up: %q after %v", id, time.Since(start))
		}
		for range 2 {
			if got := c.Name(t.Context(), "LISI") + " " + c.Name(t.Context(), "Ghost"); got != "李四 " {
				t.Errorf("got %q", got)
			}
		}
		if name := c.CachedName(c.RealID(t.Context(), encrypted)); name != "李四" || api.count("user/get") != 2 {
			t.Errorf("after it: %q with %d look-ups", name, api.count("user/get"))
		}
	})
}

func TestClient_BackgroundLookupsAreBoundedAndEndOnClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := answering("")
		api.script = func(r *http.Request) string { <-r.Context().Done(); return "" }
		c := scriptedClient(t, api)
		for i := range 1000 {
			c.CachedName(fmt.Sprint("user", i))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if got := c.Name(ctx, "lisi"); got != "" || api.count("user/get") != maxLookups {
			t.Errorf("got %q with %d look-ups", got, api.count("user/get"))
		}
	})
}

func TestUserCache_DropsLeastRecentlyUsed(t *testing.T) {
	d := newUserCache(nil)
	d.close()
	for i := range maxCacheEntries + 1 {
		d.put(fmt.Sprint(i), "name")
		d.peek("0", nil)
	}
	kept, _ := d.peek("0", nil)
	dropped, _ := d.peek("1", nil)
	if kept == "" || dropped != "" || len(d.entries) != maxCacheEntries {
		t.Errorf("kept %q, dropped %q, %d entries", kept, dropped, len(d.entries))
	}
}
