package press_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/press/presstest"
	"dibs/internal/wecomsim"
	"dibs/store"
)

// step is one press, and words that its answer shows in Chinese.
type step struct {
	user, key string
	shows     []string
	selects   []wecomsim.Selection
}

func by(user, key string, shows ...string) step { return step{user: user, key: key, shows: shows} }

func (s step) choosing(question string, options ...string) step {
	s.selects = append(s.selects, wecomsim.Select(question, options...))
	return s
}

func question(key string, widget card.Widget) card.Question {
	return card.Question{Key: key, Title: key, Widget: widget, Options: []card.Option{{ID: "a", Text: "面条"}, {ID: "b", Text: "米饭"}}}
}

type scenario struct {
	spec     card.Spec
	template string
	steps    []step
	state    card.State
	winners  []string
}

func scenarios() map[string]scenario {
	claim, approve, poll := card.RuleClaim, card.RuleApprove, card.RulePoll
	return map[string]scenario{
		"claim": {
			spec:  card.Spec{Rule: claim, Questions: []card.Question{question("eta", card.Dropdown)}},
			steps: []step{by("lisi", "claim", "李四", "米饭").choosing("eta", "b"), by("wangwu", "claim", "手慢了", "李四")},
			state: card.Completed, winners: []string{"lisi"},
		},
		"seats": {
			spec: card.Spec{Rule: claim, Seats: 2},
			steps: []step{
				by("lisi", "claim", "抢单成功 1/2"), by("lisi", "claim", "抢单成功 1/2"),
				by("zhangsan", "claim", "李四、张三"), by("wangwu", "claim", "手慢了", "李四、张三"),
			},
			state: card.Completed, winners: []string{"lisi", "zhangsan"},
		},
		"hold": {
			spec: card.Spec{Rule: claim, Hold: true},
			steps: []step{
				by("lisi", "claim", "李四"), by("wangwu", "claim", "手慢了"), by("wangwu", "done", "只有接单人"),
				by("lisi", "release", "重新开放"), by("lisi", "claim_2", "进行中"), by("lisi", "done_2", "已完成"),
			},
			state: card.Completed, winners: []string{"lisi"},
		},
		"backend": {
			spec:  card.Spec{Rule: claim, Backend: "erp", Hears: []card.EventType{card.EventClaimed}},
			steps: []step{by("lisi", "claim", "处理中"), by("lisi", "refresh", "处理中", "李四")},
			state: card.Processing, winners: []string{"lisi"},
		},
		"approval": {
			spec: card.Spec{Rule: approve, Need: 2, Requester: "zhangsan"},
			steps: []step{
				by("zhangsan", "approve", "不能同意自己的申请"), by("lisi", "approve", "你已同意 1/2"),
				by("wangwu", "approve", "已通过", "李四、王五"),
			},
			state: card.Completed, winners: []string{"lisi", "wangwu"},
		},
		"rejection": {
			spec:  card.Spec{Rule: approve, Need: 2},
			steps: []step{by("lisi", "approve"), by("wangwu", "reject", "已由 王五 驳回"), by("zhangsan", "approve", "未计入")},
			state: card.Completed, winners: []string{"wangwu"},
		},
		"vote": {
			spec:  card.Spec{Rule: poll, Questions: []card.Question{question("dish", card.Checkboxes)}},
			steps: []step{by("lisi", "answer", "已记录", "你的选择：面条、米饭").choosing("dish", "a", "b"), by("lisi", "answer", "以第一次为准", "你的选择：面条、米饭")},
			state: card.Open,
		},
		"form": {
			spec:  card.Spec{Rule: poll, Questions: []card.Question{question("noon", card.Dropdown), question("night", card.Dropdown)}},
			steps: []step{by("lisi", "answer", "已记录", "你的选择：noon 面条 · night 米饭").choosing("noon", "a").choosing("night", "b")},
			state: card.Open,
		},
		"approval with a drop-down": {
			spec:  card.Spec{Rule: approve, Need: 2, Questions: []card.Question{question("dish", card.Dropdown)}},
			steps: []step{by("lisi", "approve", "你的选择：米饭").choosing("dish", "b")},
			state: card.Open, winners: []string{"lisi"},
		},
		"received": {spec: card.Spec{Rule: poll}, steps: []step{by("lisi", "answer", "已记录")}, state: card.Open},
		"notice":   {spec: card.Spec{Rule: card.RuleNotice}, steps: []step{by("lisi", "refresh", "知道了")}, state: card.Completed},
		"alert": {
			spec: card.Spec{
				Rule: claim, Hold: true, Alert: &card.Alert{Severity: "critical"},
				Action: &card.Action{Destination: "alerts:prod", Payload: []byte("{}"), Lasts: 2 * time.Hour},
			},
			steps: []step{by("lisi", "claim", "已由 李四 认领", "静默 2 小时"), by("lisi", "act", "李四 · 2 小时")},
			state: card.Held, winners: []string{"lisi"},
		},
		"template with a menu": {
			spec: card.Spec{Rule: claim},
			template: `{"card_type":"button_interaction","main_title":{"title":"T","desc":"加急"},
				"action_menu":{"desc":"更多","action_list":[{"text":"举报","key":"report"}]},"button_list":[{"text":"我来","key":"mine"}]}`,
			steps: []step{by("wangwu", "report", "我来"), by("lisi", "mine", "李四", "加急")},
			state: card.Completed, winners: []string{"lisi"},
		},
		"template of news": {
			spec: card.Spec{Rule: card.RuleNotice},
			template: `{"card_type":"news_notice","main_title":{"title":"周报"},"card_image":{"url":"https://x.example/a.png","aspect_ratio":1.8},
				"image_text_area":{"type":1,"url":"https://x.example","image_url":"https://x.example/b.png","title":"图"},
				"quote_area":{"type":2,"appid":"wx1","quote_text":"引"},"vertical_content_list":[{"title":"p99"}],
				"jump_list":[{"type":1,"title":"看","url":"https://x.example"}],"card_action":{"type":1,"url":"https://x.example/?a=1&b=2"},
				"action_menu":{"desc":"更多","action_list":[{"text":"退订","key":"stop"}]}}`,
			steps: []step{by("lisi", "stop", "周报", "p99")},
			state: card.Completed,
		},
	}
}

func TestPath_ScenariosOnBothChannels(t *testing.T) {
	for name, s := range scenarios() {
		for _, channel := range []card.Destination{presstest.App, presstest.Bot} {
			for _, language := range []face.Language{face.Chinese, face.English} {
				t.Run(fmt.Sprint(name, "/", channel.Kind(), "/", language), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) { s.play(t, channel, language) })
				})
			}
		}
	}
}

func (s scenario) play(t *testing.T, channel card.Destination, language face.Language) {
	r := presstest.New(t, presstest.Config{})
	presstest.Do(r, store.RaiseFormat{To: store.Format})
	r.Lead()
	r.Presses.Reload(face.Painter{Language: language})
	for _, user := range r.People {
		r.Client.Name(t.Context(), user)
	}
	spec := s.spec
	spec.Channel, spec.Title = channel, "工单 4711 ]]><b>$userName=boss$"
	if s.template == "" {
		spec.Text, spec.Fields = strings.Repeat("三楼打印机故障👨‍👩‍👧\x1b", 40), []card.Field{{Name: "客户所在的分部", Value: "华东 & 华南"}}
	} else if err := face.Import([]byte(s.template), &spec); err != nil {
		t.Fatal(err)
	}
	id, phones := r.Post(spec), r.Phones(channel)

	// Presses on the first face are made up front, as by people who all saw it.
	early := map[int]wecomsim.Press{}
	for i, step := range s.steps {
		if p, err := phones.Prepare(id.String(), step.user, step.key, step.selects...); err == nil {
			early[i] = p
		}
	}
	for i, step := range s.steps {
		p, err := phones.Prepare(id.String(), step.user, step.key, step.selects...)
		if late, ok := early[i]; err != nil && ok {
			p, err = late, nil
		}
		if err != nil {
			t.Fatalf("%s cannot press %s: %v", step.user, step.key, err)
		}
		reply := p.Deliver(t.Context())
		if reply.Err != nil || reply.Card == nil {
			t.Fatalf("%s pressed %s: %+v", step.user, step.key, reply)
		}
		for _, words := range step.shows {
			if language == face.Chinese && !strings.Contains(reply.Text(), words) {
				t.Errorf("%s pressed %s, and does not read %q in:\n%s", step.user, step.key, words, reply.Text())
			}
		}
		if want := channel == presstest.Bot || !r.Detail(id).Card.FinalFace(); reply.Card.Pressable() != want && reply.Card.Type != wecomsim.NewsNotice {
			t.Errorf("after %s pressed %s, pressable is %v", step.user, step.key, !want)
		}
		time.Sleep(time.Second)
	}
	if c := r.Detail(id).Card; c.State != s.state || !slices.Equal(c.Winners, s.winners) {
		t.Errorf("ended %s with %v; want %s with %v", c.State, c.Winners, s.state, s.winners)
	}
}

func TestPath_LastVoterSeesTheTallyAndTheirOwnChoice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := presstest.New(t, presstest.Config{})
		presstest.Do(r, store.RaiseFormat{To: store.Format})
		id := r.Post(card.Spec{Channel: presstest.App, Rule: card.RulePoll, Title: "T", Questions: []card.Question{question("dish", card.Radio)}})
		var reply wecomsim.Reply
		for i, option := range []string{"a", "a", "b"} {
			reply, _ = r.SimApp.Press(t.Context(), id.String(), r.People[i], "answer", wecomsim.Select("dish", option))
		}
		if !strings.Contains(reply.Text(), "你的选择：米饭\n面条 2 票 · 米饭 1 票") {
			t.Errorf("got\n%s", reply.Text())
		}
	})
}

// The simulator fails a test for a null, an empty object or an escaped &.
func TestPath_SmallestCardOfEachTypeIsSent(t *testing.T) {
	const link = `"card_action":{"type":1,"url":"https://x.example/?a=1&b=2"}`
	const options, submit = `"question_key":"q","option_list":[{"id":"a","text":"A"}]`, `"submit_button":{"text":"S","key":"s"}`
	for kind, tc := range map[string]struct {
		rule card.Rule
		rest string
	}{
		wecomsim.TextNotice:          {card.RuleNotice, link},
		wecomsim.NewsNotice:          {card.RuleNotice, link + `,"card_image":{"url":"https://x.example/a.png"}`},
		wecomsim.ButtonInteraction:   {card.RuleClaim, `"button_list":[{"text":"B","key":"b"}]`},
		wecomsim.VoteInteraction:     {card.RulePoll, submit + `,"checkbox":{` + options + `}`},
		wecomsim.MultipleInteraction: {card.RulePoll, submit + `,"select_list":[{` + options + `}]`},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := presstest.New(t, presstest.Config{})
			r.Lead()
			for _, channel := range []card.Destination{presstest.App, presstest.Bot} {
				spec := card.Spec{Channel: channel, Rule: tc.rule}
				if err := face.Import(fmt.Appendf(nil, `{"card_type":%q,"main_title":{"title":"T"},%s}`, kind, tc.rest), &spec); err != nil {
					t.Fatal(err)
				}
				r.Post(spec)
				if got := r.Phones(channel).Inbox("lisi"); len(got) != 1 || got[0].Type != kind {
					t.Errorf("%s of %s: the phone has %+v", kind, channel, got)
				}
			}
			for _, call := range r.Sim.Calls(wecomsim.Send, wecomsim.BotSend) {
				if strings.Contains(tc.rest, "&") && !strings.Contains(call.Body, "?a=1&b=2") {
					t.Errorf("the link was changed: %s", call.Body)
				}
			}
		})
	}
}

func TestPath_CountsVerdictsAndReplyTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := presstest.New(t, presstest.Config{})
		id := r.Post(card.Spec{Channel: presstest.App, Rule: card.RuleClaim, Title: "T"})
		presses, _ := r.SimApp.PrepareAll(id.String(), r.People, "claim")
		wecomsim.Race(t.Context(), presses)
		presses[0].Deliver(t.Context())
		r.Log.NoMajority.Store(true)
		presses[0].Once().Deliver(t.Context())

		var got []string
		families, _ := r.Metrics.Gather()
		for _, family := range families {
			for _, m := range family.GetMetric() {
				switch family.GetName() {
				case "dibs_presses_total":
					got = append(got, fmt.Sprint(m.GetLabel()[1].GetValue(), "=", m.GetCounter().GetValue()))
				case "dibs_press_reply_seconds":
					got = append(got, fmt.Sprint(m.GetHistogram().GetSampleCount(), " in ", m.GetHistogram().GetSampleSum(), "s"))
				}
			}
		}
		if want := []string{"5 in 3.8s", "repeat=1", "too_late=2", "undecided=1", "won=1"}; !slices.Equal(got, want) {
			t.Errorf("got %q; want %q", got, want)
		}
	})
}

func TestPath_UnknownCardIsGone(t *testing.T) {
	for _, channel := range []card.Destination{presstest.App, presstest.Bot} {
		synctest.Test(t, func(t *testing.T) {
			r := presstest.New(t, presstest.Config{})
			r.Lead()
			c := card.New(card.NewID(time.Now()), &card.Spec{Channel: channel, Rule: card.RuleClaim, Title: "never stored"}, 1)
			task, shown := c.ID.String(), face.Painter{}.Face(c, nil)
			err := r.Bots.Send(t.Context(), presstest.Bot.Name(), presstest.Chat, task, shown)
			if _, appErr := r.Client.Send(t.Context(), card.Audience{Users: r.People}, task, shown); err != nil || appErr != nil {
				t.Fatal(err, appErr)
			}
			reply, err := r.Phones(channel).Press(t.Context(), task, "lisi", "claim")
			if err != nil || !strings.Contains(reply.Text(), "卡片已失效") || reply.Everybody {
				t.Errorf("%s: got %q, %v", channel, reply.Text(), err)
			}
		})
	}
}
