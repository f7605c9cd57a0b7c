package wecomsim

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

// A fixture is a company with an app, and the server behind its callback URL.
type fixture struct {
	*testing.T
	sim    *Sim
	app    *App
	client *http.Client
	token  string

	mu     sync.Mutex
	events []event
	// answer plays the server. By default it gives an empty 200.
	answer func(r *http.Request, e event) (*http.Response, error)
}

type event struct {
	Host                                                string
	FromUserName, Event, EventKey, TaskId, ResponseCode string
	CreateTime, EffectTime                              int64
	Content                                             string
	Questions                                           []string `xml:"SelectedItems>SelectedItem>QuestionKey"`
	Options                                             []string `xml:"SelectedItems>SelectedItem>OptionIds>OptionId"`
}

// inBubble runs a test on a fake clock, with no sockets.
func inBubble(t *testing.T, switches Switches, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{T: t}
		f.sim = New(Config{Transport: f, Switches: switches})
		defer f.sim.Close()
		f.sim.AddUsers(
			User{ID: "ZhangSan", Name: "张三", Departments: []int{2}},
			User{ID: "lisi", Name: "李四", Tags: []int{7}},
			User{ID: "wangwu"},
			User{ID: "intern", Unlicensed: true},
		)
		f.app = f.sim.AddApp(AppConfig{})
		f.app.SetCallbackURLs("http://n1/callback")
		f.client = &http.Client{Transport: f.sim}
		f.fetchToken()
		test(f)
	})
}

// RoundTrip receives a callback.
func (f *fixture) RoundTrip(r *http.Request) (*http.Response, error) {
	query := r.URL.Query()
	envelope := struct{ Encrypt string }{query.Get("echostr")}
	if r.Method == http.MethodPost {
		f.check(xml.NewDecoder(r.Body).Decode(&envelope))
	}
	equal(f, query.Get("msg_signature"), f.app.sealer.sign(query.Get("timestamp"), query.Get("nonce"), envelope.Encrypt))
	plain, err := f.app.sealer.open(envelope.Encrypt)
	f.check(err)
	e := event{Host: r.URL.Host, Content: string(plain)}
	if r.Method == http.MethodPost {
		f.check(xml.Unmarshal(plain, &e))
	}
	f.mu.Lock()
	f.events = append(f.events, e)
	f.mu.Unlock()
	if f.answer == nil {
		return respondWith(http.StatusOK, ""), nil
	}
	return f.answer(r, e)
}

func respondWith(code int, body string) *http.Response {
	w := httptest.NewRecorder()
	w.Code = code
	w.Body.WriteString(body)
	return w.Result()
}

// replyWith has the server answer each press with a passive reply.
func (f *fixture) replyWith(msgType, content string) {
	f.answer = func(_ *http.Request, e event) (*http.Response, error) {
		return respondWith(http.StatusOK, f.envelope(e.FromUserName, msgType, content)), nil
	}
}

func (f *fixture) envelope(to, msgType, content string) string {
	plain := wrap("xml", cdata("ToUserName", to)+cdata("FromUserName", DefaultCorpID)+wrap("CreateTime", "1")+cdata("MsgType", msgType)+content)
	sealed := f.app.sealer.seal([saltSize]byte{}, []byte(plain))
	return wrap("xml", cdata("Encrypt", sealed)+cdata("MsgSignature", f.app.sealer.sign("1", "n", sealed))+wrap("TimeStamp", "1")+cdata("Nonce", "n"))
}

type apiResult struct {
	Errcode      int
	Errmsg, Name string
	Token        string          `json:"access_token"`
	Code         string          `json:"response_code"`
	InvalidUser  json.RawMessage `json:"invaliduser"`
	raw          string
}

// try makes a call, which is a GET if it has no body.
func (f *fixture) try(endpoint Endpoint, query, body string) (apiResult, error) {
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request := httptest.NewRequest(method, fmt.Sprintf("http://wecom/cgi-bin/%s?access_token=%s&%s", endpoint, f.token, query), strings.NewReader(body))
	request.RequestURI = ""
	response, err := f.client.Do(request)
	if err != nil {
		return apiResult{}, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	f.check(err)
	result := apiResult{raw: string(data)}
	return result, json.Unmarshal(data, &result)
}

func (f *fixture) call(endpoint Endpoint, query, body string) apiResult {
	f.Helper()
	result, err := f.try(endpoint, query, body)
	f.check(err)
	return result
}

func (f *fixture) fetchToken() {
	f.token = f.call(GetToken, "corpid="+DefaultCorpID+"&corpsecret="+f.app.Secret, "").Token
}

const (
	bothUsers = `"touser":"zhangsan|lisi"`
	claimCard = `"card_type":"button_interaction","main_title":{"title":"工单"},"button_list":[{"text":"抢单","key":"claim"}]`
	greyReply = "<Button><ReplaceName>replied</ReplaceName></Button>"
)

func sendBody(to, taskID, card string) string {
	return fmt.Sprintf(`{%s,"msgtype":"template_card","agentid":1000017,"template_card":{"task_id":%q,%s}}`, to, taskID, card)
}

// sendClaim sends a card with one button to two people, and returns its code.
func (f *fixture) sendClaim(taskID string) string {
	f.Helper()
	result := f.call(Send, "", sendBody(bothUsers, taskID, claimCard))
	equal(f, result.Errmsg, "ok")
	return result.Code
}

func (f *fixture) update(code, rest string) apiResult {
	f.Helper()
	return f.call(Update, "", fmt.Sprintf(`{"agentid":1000017,"response_code":%q,%s}`, code, rest))
}

// grey greys everybody's buttons, and returns the errcode.
func (f *fixture) grey(code string) int {
	f.Helper()
	return f.update(code, `"atall":1,"button":{"replace_name":"updated"}`).Errcode
}

func (f *fixture) prepare(user string) Press {
	f.Helper()
	press, err := f.app.Prepare("t", user, "claim")
	f.check(err)
	return press
}

// copyOf returns a person's copy of the card "t".
func (f *fixture) copyOf(user string) Card {
	f.Helper()
	card, ok := f.app.Copy("t", user)
	equal(f, ok, true)
	return card
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) wantViolations(n int) {
	f.Helper()
	if got := f.sim.Violations(); len(got) != n {
		f.Errorf("violations are %v, want %d", got, n)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q lacks %q", text, part)
	}
}
