package wecomsim

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestPress_ReplyChangesOnlyThePressersCopy(t *testing.T) {
	inBubble(t, Switches{UserCase: UpperCase}, func(f *fixture) {
		f.sendClaim("t")
		f.replyWith("update_button", greyReply)
		reply, err := f.app.Press(f.Context(), "t", "lisi", "claim")
		f.check(err)
		e := f.events[0]
		equal(f, fmt.Sprintln(e.FromUserName, e.Event, e.EventKey, e.TaskId), "LISI template_card_event claim t\n")
		equal(f, reply.Text(), "工单\nreplied")
		equal(f, f.copyOf("zhangsan").Pressable(), true)

		_, err = f.app.Prepare("t", "lisi", "claim")
		equal(f, errors.Is(err, ErrNoButton), true)
		_, err = f.app.Prepare("t", "wangwu", "claim")
		equal(f, errors.Is(err, ErrNoCopy), true)
		f.wantViolations(0)
	})
}

func TestPress_SelectionsAndMenu(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		f.call(Send, "", sendBody(bothUsers, "vote", voteCard))
		f.call(Send, "", sendBody(bothUsers, "form", formCard))
		f.call(Send, "", sendBody(bothUsers, "menu", textCard+`,"action_menu":{"action_list":[{"text":"Mute","key":"a]]>b"}]}`))
		_, voteErr := f.app.Press(f.Context(), "vote", "lisi", "submit", Select("dish", "rice", "soup"))
		_, formErr := f.app.Press(f.Context(), "form", "lisi", "submit")
		_, menuErr := f.app.Press(f.Context(), "menu", "lisi", "a]]>b")
		f.check(errors.Join(voteErr, formErr, menuErr))
		equal(f, fmt.Sprint(f.events[0].Questions, f.events[0].Options), "[dish] [rice soup]")
		equal(f, fmt.Sprint(f.events[1].Questions, f.events[1].Options), "[from to] [sat sun]")
		equal(f, f.events[2].Event+" "+f.events[2].EventKey, "template_card_menu_event a]]>b")

		for _, impossible := range []Selection{Select("from", "sat", "sun"), Select("from", "mon"), Select("when", "sat")} {
			if _, err := f.app.Prepare("form", "lisi", "submit", impossible); err == nil {
				f.Errorf("%v was allowed", impossible)
			}
		}
	})
}

func TestPress_UnansweredIsRepeatedEveryFiveSeconds(t *testing.T) {
	for _, test := range []struct {
		switches        Switches
		attempts, codes int
	}{
		{Switches{}, 4, 1},
		{Switches{ThreeDeliveries: true, FreshCodeOnRepeat: true}, 3, 3},
	} {
		inBubble(t, test.switches, func(f *fixture) {
			f.sendClaim("t")
			f.answer = func(r *http.Request, _ event) (*http.Response, error) {
				<-r.Context().Done()
				return nil, r.Context().Err()
			}
			reply := f.prepare("lisi").Deliver(f.Context())
			equal(f, reply.Err, ErrUnanswered)
			equal(f, reply.Took, time.Duration(test.attempts)*answerLimit)
			equal(f, len(f.events), test.attempts)
			codes := map[string]bool{}
			for _, e := range f.events {
				codes[e.ResponseCode] = true
				equal(f, e.CreateTime, f.events[0].CreateTime)
			}
			equal(f, len(codes), test.codes)
		})
	}
}

func TestPress_Non200IsRepeatedOnlyBySwitch(t *testing.T) {
	for switches, want := range map[Switches]string{
		{}:                                       "1 0s",
		{RepeatNon200: true}:                     "4 15s",
		{RepeatNon200: true, RepeatAtOnce: true}: "4 0s",
	} {
		inBubble(t, switches, func(f *fixture) {
			f.sendClaim("t")
			f.answer = func(*http.Request, event) (*http.Response, error) {
				return respondWith(http.StatusServiceUnavailable, "no leader"), nil
			}
			reply := f.prepare("lisi").Deliver(f.Context())
			equal(f, reply.Status, http.StatusServiceUnavailable)
			equal(f, fmt.Sprint(reply.Attempts, reply.Took), want)
			equal(f, f.prepare("lisi").Once().Deliver(f.Context()).Attempts, 1)
		})
	}
}

func TestPress_LoadBalancerSkipsADeadNode(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		f.sendClaim("t")
		f.app.SetCallbackURLs("http://n1", "http://n2", "http://n3")
		f.answer = func(_ *http.Request, e event) (*http.Response, error) {
			if e.Host == "n2" {
				return nil, errors.New("connection refused")
			}
			return respondWith(http.StatusOK, ""), nil
		}
		press := f.prepare("lisi")
		for _, want := range []string{"http://n1", "http://n3", "http://n3"} {
			reply := press.Deliver(f.Context())
			equal(f, reply.URL, want)
			equal(f, reply.Attempts, 1)
		}
		contains(f, fmt.Sprint(press.To("http://n2").Deliver(f.Context()).Err), "refused")
	})
}

func TestPress_LateReplyAgainstAnUpdate(t *testing.T) {
	for updateWins, want := range map[bool]string{false: "replied", true: "updated"} {
		inBubble(t, Switches{MinReplyLag: time.Second, MaxReplyLag: 10 * time.Second, UpdateBeatsReply: updateWins}, func(f *fixture) {
			code := f.sendClaim("t")
			f.replyWith("update_button", greyReply)
			f.prepare("lisi").Deliver(f.Context())
			f.prepare("zhangsan").LosingReply().Deliver(f.Context())
			equal(f, f.copyOf("lisi").Pressable(), true)
			f.grey(code)
			time.Sleep(10 * time.Second)
			equal(f, f.copyOf("lisi").ReplaceText, want)
			equal(f, f.copyOf("zhangsan").ReplaceText, "updated")
		})
	}
}

func TestPress_BadAnswersAreViolations(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		f.sendClaim("t")
		good := f.envelope("lisi", "update_button", greyReply)
		bodies := map[string]string{
			"not one XML document": "success",
			"<Timestamp>":          strings.ReplaceAll(good, "TimeStamp", "Timestamp"),
			"MsgSignature":         strings.Replace(good, "[n]", "[m]", 1),
			"not the presser":      f.envelope("zhangsan", "update_button", greyReply),
			"no answer to a card":  f.envelope("lisi", "text", greyReply),
		}
		for problem, body := range bodies {
			f.answer = func(*http.Request, event) (*http.Response, error) { return respondWith(http.StatusOK, body), nil }
			contains(f, fmt.Sprint(f.prepare("lisi").Deliver(f.Context()).Err), problem)
		}
		f.wantViolations(len(bodies))
	})
}

func TestRace_DeliversAllAtOnce(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		crowd := Crowd(500)
		f.sim.AddUsers(crowd...)
		card := Card{Type: ButtonInteraction, TaskID: "t", MainTitle: &Heading{Title: "工单"}, Buttons: []Button{{Text: "抢单", Key: "claim"}}}
		_, err := f.app.SendForeign(card, IDs(crowd)...)
		f.check(err)
		f.answer = func(*http.Request, event) (*http.Response, error) {
			time.Sleep(time.Second)
			return respondWith(http.StatusOK, ""), nil
		}
		presses, err := f.app.PrepareAll("t", IDs(crowd), "claim")
		f.check(err)
		start := time.Now()
		for i, reply := range Race(f.Context(), presses) {
			equal(f, reply.User, crowd[i].ID)
			equal(f, reply.Took, time.Second)
		}
		equal(f, time.Since(start), time.Second)
		equal(f, len(f.events), len(crowd))
	})
}

func TestApp_CheckURLWantsTheBareEcho(t *testing.T) {
	for suffix, passes := range map[string]bool{"": true, "\n": false} {
		inBubble(t, Switches{}, func(f *fixture) {
			f.answer = func(_ *http.Request, e event) (*http.Response, error) {
				return respondWith(http.StatusOK, e.Content+suffix), nil
			}
			equal(f, f.app.CheckURL(f.Context(), "http://n1/callback") == nil, passes)
		})
	}
}

func TestApp_OtherCallbacks(t *testing.T) {
	inBubble(t, Switches{}, func(f *fixture) {
		f.replyWith("text", cdata("Content", "hello"))
		contains(f, string(f.app.Say(f.Context(), "lisi", "你好").Plain), "hello")
		f.app.Event(f.Context(), "lisi", "enter_agent", "")
		equal(f, f.events[0].Content+f.events[1].Event, "你好enter_agent")
		f.wantViolations(0)
	})
}
