package e2e

import (
	"fmt"
	"testing"

	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

// tap is one press, and what its answer must say on either channel.
type tap struct {
	user, key, shows string
	selects          []wecomsim.Selection
}

type story struct {
	card view.NewCard
	taps []tap
	// order, if set, is given through the API after the taps.
	order   string
	outcome card.Outcome
	winners []string
	// ending is on every copy at last.
	ending []string
}

func stories() map[string]story {
	options := func(texts ...string) []view.Option {
		return view.Map(texts, func(text string) view.Option { return view.Option{Text: text} })
	}
	pick := wecomsim.Select
	return map[string]story{
		"claim": {
			taps:    []tap{{user: "u0001", key: "claim"}, {user: "u0002", key: "claim", shows: "0001 接单"}},
			outcome: card.Claimed, winners: []string{"u0001"}, ending: []string{"0001 接单"},
		},
		"seats": {
			card: view.NewCard{Seats: 2},
			taps: []tap{
				{user: "u0003", key: "claim", shows: "抢单成功 1/2"}, {user: "u0003", key: "claim", shows: "抢单成功 1/2"},
				{user: "u0001", key: "claim"}, {user: "u0002", key: "claim", shows: "手慢了"},
			},
			outcome: card.Claimed, winners: []string{"u0003", "u0001"}, ending: []string{"0003、", "0001 接单"},
		},
		"hold": {
			card: view.NewCard{Hold: true},
			taps: []tap{
				{user: "u0001", key: "claim", shows: "进行中"}, {user: "u0002", key: "done", shows: "只有接单人"},
				{user: "u0001", key: "release", shows: "重新开放"}, {user: "u0003", key: "claim_2", shows: "0003 接单"},
				{user: "u0003", key: "done_2", shows: "已完成"},
			},
			outcome: card.Claimed, winners: []string{"u0003"}, ending: []string{"已完成", "0003 接单"},
		},
		"drop-down": {
			card:    view.NewCard{Select: &view.Question{Title: "到场", Options: options("半小时内", "今天下午")}},
			taps:    []tap{{user: "u0002", key: "claim", shows: "今天下午", selects: []wecomsim.Selection{pick("select", "今天下午")}}},
			outcome: card.Claimed, winners: []string{"u0002"}, ending: []string{"今天下午", "0002 接单"},
		},
		"approval": {
			card: view.NewCard{Rule: card.RuleApprove, Need: "2", Requester: "u0001"},
			taps: []tap{
				{user: "u0001", key: "approve", shows: "不能同意自己的申请"}, {user: "u0002", key: "approve", shows: "你已同意 1/2"},
				{user: "u0003", key: "approve", shows: "已通过"}, {user: "u0004", key: "reject", shows: "未计入"},
			},
			outcome: card.Approved, winners: []string{"u0002", "u0003"}, ending: []string{"已通过", "0003 同意"},
		},
		"rejection": {
			card:    view.NewCard{Rule: card.RuleApprove, Need: "2"},
			taps:    []tap{{user: "u0002", key: "approve"}, {user: "u0003", key: "reject"}, {user: "u0004", key: "approve", shows: "未计入"}},
			outcome: card.Rejected, winners: []string{"u0003"}, ending: []string{"0003 驳回"},
		},
		"vote": {
			card: view.NewCard{Rule: card.RulePoll, Multiple: true, Options: options("火锅", "烤鸭", "粤菜")},
			taps: []tap{
				{user: "u0001", key: "answer", shows: "已记录", selects: []wecomsim.Selection{pick("vote", "火锅", "烤鸭")}},
				{user: "u0002", key: "answer", shows: "已记录", selects: []wecomsim.Selection{pick("vote", "烤鸭")}},
			},
			order: "close", outcome: card.Closed, ending: []string{"烤鸭 2 票 · 火锅 1 票"},
		},
		"form": {
			card: view.NewCard{Rule: card.RulePoll, Questions: []view.Question{
				{Title: "日期", Options: options("周六", "周日")}, {Title: "班次", Options: options("白班", "夜班")},
			}},
			taps:  []tap{{user: "u0001", key: "answer", shows: "已记录", selects: []wecomsim.Selection{pick("q1", "周日"), pick("q2", "白班")}}},
			order: "close", outcome: card.Closed, ending: []string{"日期：周日 1 票", "班次：白班 1 票"},
		},
		"received": {
			card:  view.NewCard{Rule: card.RulePoll},
			taps:  []tap{{user: "u0001", key: "answer", shows: "已记录"}, {user: "u0002", key: "answer", shows: "已记录"}},
			order: "close", outcome: card.Closed, ending: []string{"2 人已确认收到"},
		},
		"notice": {
			card: view.NewCard{Rule: card.RuleNotice, Text: "订单服务 2.4 已上线"},
			taps: []tap{{user: "u0005", key: "refresh", shows: "知道了"}}, ending: []string{"已上线"},
		},
		"cancelled": {order: "cancel", ending: []string{"已取消"}},
	}
}

// play acts a story out, and leaves its last redraws on their way.
func (s story) play(o office) (id string) {
	id = o.send(s.card)
	// Whoever can taps the first face, as people do who all see it at once.
	early := map[int]wecomsim.Press{}
	for i, tap := range s.taps {
		if p, err := o.board().Prepare(id, tap.user, tap.key, tap.selects...); err == nil {
			early[i] = p
		}
	}
	for i, tap := range s.taps {
		p, ok := early[i]
		if !ok {
			p = o.prepare(id, tap.user, tap.key, tap.selects...)
		}
		o.expect(o.deliver(p), tap.shows)
	}
	if s.order != "" {
		o.order(id, s.order)
		if o.channel == card.Bot {
			// Only a press can redraw a group's card.
			bystander, _ := o.Bot.Copy(id, "u0005")
			o.press(id, "u0005", bystander.Keys()[0])
		}
	}
	return id
}

func TestRules_AreTheSameOnBothChannels(t *testing.T) {
	t.Parallel()
	shared := openOffice(t, staff(t, 5), "")
	// Last redraws wait 10 s for late answers, so the stories all wait together.
	var endings []func()
	for _, o := range []office{shared, shared.inGroup()} {
		for name, s := range stories() {
			name = fmt.Sprint(o.channel, "/", name)
			var id string
			if !t.Run(name, func(t *testing.T) { id = s.play(o.within(t)) }) || id == "" {
				continue
			}
			endings = append(endings, func() {
				t.Run(name+"/ending", func(t *testing.T) {
					o := o.within(t)
					o.awaitDrawn(id)
					o.awaitCopies(id, len(o.Users), s.ending...)
					if d := o.card(id); !d.State.Ended() || d.Outcome != s.outcome {
						t.Errorf("the card is %s and %q, not %q", d.State, d.Outcome, s.outcome)
					}
					wantSame(t, "winners", o.card(id).Winners, s.winners...)
					if shown, _ := o.board().Copy(id, "u0005"); shown.Pressable() != (o.channel == card.Bot) {
						t.Errorf("only a group's card keeps a live button, but this has %q", shown.Keys())
					}
				})
			})
		}
	}
	for _, ending := range endings {
		ending()
	}
}
