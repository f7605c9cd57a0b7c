package wecomsim

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestSend_Recipients(t *testing.T) {
	for _, test := range []struct {
		to, reached, response string
		errcode               int
	}{
		{to: `"touser":"ZHANGSAN|Ghost"`, reached: "ZhangSan", response: `"invaliduser":"ghost"`},
		{to: `"touser":"lisi","toparty":"2|9","totag":"7"`, reached: "ZhangSan lisi", response: `"invalidparty":"9"`},
		{to: `"touser":"@all"`, reached: "ZhangSan lisi wangwu", response: `"unlicenseduser":"intern"`},
		{to: `"touser":"ghost"`, errcode: 81013},
		{to: `"touser":""`, errcode: 82001},
		{to: `"touser":"lisi|@all"`, errcode: 40031},
		{to: `"touser":"` + strings.Repeat("lisi|", 1000) + `lisi"`, errcode: 40032},
	} {
		inBubble(t, Switches{}, func(f *fixture) {
			result := f.call(Send, "", sendBody(test.to, "t", claimCard))
			equal(f, result.Errcode, test.errcode)
			contains(f, result.raw, test.response)
			equal(f, strings.Join(f.app.Recipients("t"), " "), test.reached)
		})
	}
}

func TestSend_TaskIDServesOnce(t *testing.T) {
	inBubble(t, Switches{FailedSendKeepsTaskID: true}, func(f *fixture) {
		f.sendClaim("t")
		f.call(Send, "", sendBody(`"touser":"ghost"`, "failed", claimCard))
		for _, id := range []string{"t", "failed"} {
			equal(f, f.call(Send, "", sendBody(bothUsers, id, claimCard)).Errcode, 42014)
		}
		f.wantViolations(0)
		equal(f, f.call(Send, "", sendBody(bothUsers, "a.b", claimCard)).Errcode, 42014)
		f.wantViolations(1)
		equal(f, len(f.app.Inbox("lisi")), 1)
	})
}

func TestSend_OnlyCardsThatCallBackGetACode(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		equal(f, f.call(Send, "", sendBody(bothUsers, "", textCard)).Code, "")
		f.app.SetCallbackURLs()
		equal(f, f.call(Send, "", sendBody(bothUsers, "t", claimCard)).Errcode, 43012)
	})
}

func TestSend_ExpandsNamesOnlyWhenAsked(t *testing.T) {
	const title = "$userName=LISI$ $userName=ghost$"
	for flag, want := range []string{title, "李四 $userName=ghost$"} {
		inBubble(t, Switches{}, func(f *fixture) {
			f.call(Send, "", sendBody(fmt.Sprintf(`%s,"enable_id_trans":%d`, bothUsers, flag), "t", strings.Replace(claimCard, "工单", title, 1)))
			equal(f, f.copyOf("lisi").Title(), want)
		})
	}
}

func TestSend_DropsSilentlyPastTheLimit(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		for i := range perMinute + 1 {
			f.sendClaim(fmt.Sprint(i))
		}
		equal(f, len(f.app.Inbox("lisi")), perMinute)
		equal(f, f.sim.Dropped(), 2)
		f.wantViolations(1)
		time.Sleep(time.Minute)
		f.sendClaim("t")
		equal(f, f.app.Latest("lisi", 1)[0].TaskID, "t")
	})
}

func TestWindow_HourLimit(t *testing.T) {
	var w window
	var start time.Time
	admitted := 0
	for at := time.Duration(0); at < time.Hour; at += 2 * time.Second {
		if w.admit(start.Add(at)) {
			admitted++
		}
	}
	equal(t, admitted, perHour)
	equal(t, w.admit(start.Add(time.Hour)), true)
}

func TestUpdate_Targets(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		first, second := f.sendClaim("t"), f.prepare("lisi").Code
		const button = `"button":{"replace_name":"yours"}`
		equal(f, f.update(first, button).Errcode, 82101)
		equal(f, f.update(first, `"userids":["wangwu"],`+button).Errcode, 82102)
		equal(f, string(f.update(first, `"userids":["lisi","WangWu"],`+button).InvalidUser), `["wangwu"]`)
		equal(f, f.copyOf("lisi").Text(), "工单\nyours")
		equal(f, f.copyOf("zhangsan").Text(), "工单\n抢单")

		equal(f, f.update(second, `"atall":1,"template_card":{`+textCard+`}`).Errcode, 0)
		copies := f.app.Copies("t")
		equal(f, copies["lisi"].Text()+copies["ZhangSan"].Text(), "通知通知")
	})
}

func TestUpdate_CodeServesOnceWithin72Hours(t *testing.T) {
	for specific, want := range map[bool][2]int{false: {60140, 60140}, true: {42022, 42003}} {
		inBubble(t, Switches{SpecificCodeErrors: specific}, func(f *fixture) {
			used, unused := f.sendClaim("a"), f.sendClaim("b")
			time.Sleep(codeLife - time.Second)
			f.fetchToken()
			equal(f, f.grey(used), 0)
			equal(f, f.grey(used), want[0])
			time.Sleep(time.Second)
			equal(f, f.grey(unused), want[1])
			f.wantViolations(0)
		})
	}
}

func TestUpdate_SwitchesThatEndACode(t *testing.T) {
	for switches, want := range map[Switches]int{
		{}:                           0,
		{ReplySpendsCode: true}:      60140,
		{FailedCallSpendsCode: true}: 60140,
		{CodeLifeFromSend: true}:     60140,
	} {
		inBubble(t, switches, func(f *fixture) {
			f.sendClaim("t")
			time.Sleep(codeLife)
			f.fetchToken()
			f.replyWith("update_button", greyReply)
			press := f.prepare("lisi")
			press.Deliver(f.Context())
			f.sim.FailNext(Update, Fault{Errcode: -1})
			equal(f, f.grey(press.Code), -1)
			equal(f, f.grey(press.Code), want)
		})
	}
}

func TestUpdate_GreyIsFinal(t *testing.T) {
	for _, final := range []bool{false, true} {
		inBubble(t, Switches{GreyIsFinal: final}, func(f *fixture) {
			first, second := f.sendClaim("t"), f.prepare("lisi").Code
			f.grey(first)
			f.update(second, `"atall":1,"template_card":{`+claimCard+`}`)
			equal(f, f.copyOf("lisi").Pressable(), !final)
		})
	}
}

func TestToken_Life(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		lookUp := func() int { return f.call(GetUser, "userid=lisi", "").Errcode }
		first := f.token
		f.fetchToken()
		equal(f, f.token, first)
		time.Sleep(tokenLife)
		equal(f, lookUp(), 42001)
		f.fetchToken()
		equal(f, lookUp(), 0)
		f.sim.FailNext(GetUser, Fault{ExpireTokens: true})
		equal(f, lookUp(), 42001)
		f.token = "made-up"
		equal(f, lookUp(), 40014)
		equal(f, f.call(GetToken, "corpid="+DefaultCorpID+"&corpsecret=wrong", "").Errcode, 40001)
	})
}

func TestContacts_LookUps(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		equal(f, f.call(GetUser, "userid=zhangsan", "").Name, "张三")
		equal(f, f.call(GetUser, "userid=ghost", "").Errcode, 60111)
		result := f.call(ConvertIDs, "", fmt.Sprintf(`{"open_userid_list":[%q,"woNobody"]}`, OpenID("lisi")))
		contains(f, result.raw, `"userid":"lisi"}],"invalid_open_userid_list":["woNobody"]`)
	})
}

func TestFault_LossAndDelay(t *testing.T) {
	for fault, sent := range map[Fault]int{
		{LoseRequest: true}:        0,
		{LoseResponse: true}:       1,
		{DelayAfter: time.Minute}:  1,
		{DelayBefore: time.Minute}: 0,
	} {
		inBubble(t, Switches{}, func(f *fixture) {
			f.client.Timeout = time.Second
			f.sim.SetFaultHook(func(call Call) Fault {
				equal(f, call.TaskID, "t")
				return fault
			})
			_, err := f.try(Send, "", sendBody(bothUsers, "t", claimCard))
			equal(f, err != nil, true)
			equal(f, f.app.Sent(), sent)
			time.Sleep(time.Minute)
			equal(f, f.app.Sent() == 0, fault.LoseRequest)
			equal(f, f.sim.Calls(Send)[0].Fault, fault)
		})
	}
}

func TestFault_UntrustedAddress(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		f.sim.DistrustIPs("203.0.113.7")
		f.sendClaim("t")
		f.client.Transport = f.sim.From("203.0.113.7")
		f.fetchToken()
		result := f.call(GetUser, "userid=lisi", "")
		equal(f, result.Errcode, 60020)
		contains(f, result.Errmsg, "from ip: 203.0.113.7")
	})
}

func TestListen_BreaksTheConnectionOfALostCall(t *testing.T) {
	f := &fixture{T: t, sim: New(Config{})}
	defer f.sim.Close()
	apiURL, _, err := f.sim.Listen("127.0.0.1:0")
	f.check(err)
	f.sim.FailNext(GetToken, Fault{LoseResponse: true})
	for _, lost := range []bool{true, false} {
		response, err := http.Get(apiURL + "/cgi-bin/gettoken?corpid=a&corpsecret=b")
		equal(f, err != nil, lost)
		if err == nil {
			response.Body.Close()
		}
	}
	equal(f, f.sim.Calls()[1].From, "127.0.0.1")
}

// BenchmarkSend also reports the memory that each card keeps.
func BenchmarkSend(b *testing.B) {
	sim := New(Config{NoRateLimits: true})
	defer sim.Close()
	sim.AddUsers(User{ID: "zhangsan"}, User{ID: "lisi"})
	app := sim.AddApp(AppConfig{})
	app.SetCallbackURLs("http://n1/callback")
	token, _ := sim.getToken(DefaultCorpID, app.Secret)
	client := &http.Client{Transport: sim}
	for i := 0; b.Loop(); i++ {
		body := strings.NewReader(sendBody(bothUsers, fmt.Sprint(i), claimCard))
		response, err := client.Post("http://wecom/cgi-bin/message/send?access_token="+token.AccessToken, "application/json", body)
		if err != nil {
			b.Fatal(err)
		}
		response.Body.Close()
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	equal(b, app.Sent(), b.N)
	b.ReportMetric(float64(memory.HeapAlloc)/float64(b.N), "kept-B/card")
}
