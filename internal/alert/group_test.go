package alert

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/rota"
	"dibs/store"
	"dibs/store/queue"
)

// numbered lists the alerts db<from> to db<to>, each a second younger than the last.
func numbered(status string, from, to int) string {
	var alerts []string
	for i := from; i <= to; i++ {
		alerts = append(alerts, fmt.Sprintf(`{"status": %q, "fingerprint": "%d", "labels": {"alertname": "Disk", "instance": "db%[2]d"}, "startsAt": %q}`,
			status, i, time.Unix(int64(i), 0).UTC().Format(time.RFC3339)))
	}
	return `"alerts": [` + strings.Join(alerts, ",") + `]`
}

func (h *history) report(members ...string) store.Reply {
	h.t.Helper()
	return h.deliver([]byte("{" + strings.Join(members, ",") + "}"))
}

func (h *history) push(c card.Card, moves ...card.Move) {
	for _, move := range moves {
		commit(h, store.Press{Channel: c.Spec.Channel, Task: c.ID.String(), User: "lisi", CreateTime: h.now.Unix(), Key: c.Key(move)})
	}
}

func (h *history) finish(reply store.Reply) { h.push(reply.Card.Card, card.MoveClaim, card.MoveDone) }

// wantLive compares the rows, but for the first, of the unfinished cards.
func (h *history) wantLive(want ...string) {
	h.t.Helper()
	var live []string
	for _, c := range h.unfinished() {
		live = append(live, fmt.Sprint(slices.DeleteFunc(slices.Clone(c.Spec.Fields), func(row card.Field) bool { return row.Name == "开始" })))
	}
	same(h.t, "the live cards", live, want)
}

func (h *history) jobs(to card.Destination) (jobs []queue.Job) {
	h.must(h.store.View(func(tx *store.Tx) error {
		jobs = slices.Collect(tx.Queue.Jobs(to, 0))
		return nil
	}))
	return jobs
}

// sends returns the messages that wait.
func (h *history) sends() (sends []*store.SendJob) {
	for _, job := range h.jobs(h.source.settings.Channel) {
		if j, ok := job.(*store.SendJob); ok && j.Alert {
			sends = append(sends, j)
		}
	}
	return sends
}

// settle gives every waiting message the same end, and returns whom they were for.
func (h *history) settle(delivery card.Delivery) (to []card.Audience) {
	for _, j := range h.sends() {
		if to = append(to, j.To); delivery == card.Merged {
			commit(h, store.Merge{Job: j.Ref(), Summary: card.NewID(h.now), Window: time.Second})
		} else {
			commit(h, store.Sent{Job: j.Ref(), Card: j.Card, Send: j.Send, Delivery: delivery, Version: 1})
		}
	}
	return to
}

func TestGroup_AnAlertThatItsSenderCutIsNotSwallowed(t *testing.T) {
	h := newHistory(t, Settings{})
	h.finish(h.report(numbered(firing, 1, 2)))
	h.report(numbered(firing, 1, 2), `"truncatedAlerts": 1`)
	h.wantLive("[{其余 另有 1 个}]")
	h.finish(h.report(numbered(firing, 1, 2), `"truncatedAlerts": 2`))
	h.report(numbered(firing, 1, 2), `"truncatedAlerts": 2`)
	h.wantLive()
	h.report(numbered(firing, 1, 2), `"truncatedAlerts": 3`)
	h.wantLive("[{其余 另有 3 个}]")
	h.report(numbered(firing, 1, 2))
	h.wantLive()
}

func TestGroup_ACutReportEndsNoCardUnlessItSaysThatAllHaveResolved(t *testing.T) {
	h := newHistory(t, Settings{})
	const cut = `"truncatedAlerts": 5`
	h.report(numbered(resolved, 7, 8), cut)
	h.wantLive()
	first := h.report(numbered(firing, 1, 2)).Card.Card.ID
	same(t, "the card", h.report(numbered(resolved, 1, 2), cut).Card.Card.ID, first)
	h.wantLive("[{其余 另有 5 个}]")
	if !h.report(numbered(firing, 3, 4), cut).Created {
		t.Error("a later incident joined the old card")
	}
	h.wantLive("[{实例 db3} {实例 db4} {其余 另有 5 个}]")
	h.report(numbered(resolved, 3, 4), cut, `"notification_reason": "all alerts resolved"`)
	h.wantLive()
}

func TestGroup_PastMaxFollowedIsFollowedAsAWhole(t *testing.T) {
	h := newHistory(t, Settings{})
	const n = card.MaxFollowed + 5
	reply := h.report(numbered(firing, 1, n))
	h.wantLive(fmt.Sprintf("[{实例 db1} {实例 db2} {实例 db3} {其余 另有 %d 个}]", n-3))
	h.finish(reply)
	h.report(numbered(firing, 1, n+1))
	h.wantLive(fmt.Sprintf("[{实例 db%d} {其余 另有 5 个}]", n+1))
	h.report(numbered(resolved, 1, n+1))
	h.report(numbered(firing, 1, n+1)) // A late copy.
	h.wantLive()
}

func TestGroup_ResolvesManyOthersInShortCommands(t *testing.T) {
	h := newHistory(t, Settings{})
	const groups = 250
	var commands [][]byte
	for i := range groups {
		commands = append(commands, store.Encode(h.command(fmt.Appendf(nil, `{"groupKey": "%d", %s}`, i, numbered(firing, i, i)))))
	}
	_, err := h.store.Apply([]store.Entry{{Index: h.store.Position().Index + 1, Data: store.EncodeEntry(h.now, commands)}})
	h.must(err)
	if all := numbered(resolved, 0, groups); !h.report(all).More || len(h.unfinished()) == 0 || h.report(all).More {
		t.Error("it did not take two commands")
	}
	h.wantLive()
}

func TestGroup_ACardThatNobodyGotGoesAgainWithTheNextReport(t *testing.T) {
	h := newHistory(t, Settings{})
	repeatAfter := func(wait time.Duration, delivery card.Delivery) int {
		h.now = h.now.Add(wait)
		h.report(numbered(firing, 1, 1))
		return len(h.settle(delivery))
	}
	same(t, "messages", []int{
		repeatAfter(0, card.Merged), repeatAfter(time.Second, card.Merged), repeatAfter(time.Minute, card.Merged),
		repeatAfter(time.Minute, card.Accepted), repeatAfter(time.Hour, card.Accepted),
	}, []int{1, 0, 1, 1, 0})
	h.wantLive("[{实例 db1}]")
}

func TestGroup_AsksTheFallbackIfWhoeverIsOnCallCannotBeReached(t *testing.T) {
	h := newHistory(t, Settings{To: card.Audience{Rota: "ops"}})
	now := card.At(h.now)
	commit(h, store.SetRota{Definition: rota.Definition{App: "ops", Fallback: []string{"boss"}}, Plan: store.Plan{
		Rota: "ops", From: now, Until: now.Add(time.Hour), Turns: []rota.Shift{{Start: now, End: now.Add(time.Hour), Users: []string{"ann"}}},
	}})
	h.report(numbered(firing, 1, 1))
	same(t, "first", h.settle(card.NotSent), []card.Audience{{Users: []string{"ann"}}})
	same(t, "then", h.settle(card.NotSent), []card.Audience{{Users: []string{"boss", "ann"}}})
	same(t, "until the next report", h.settle(card.NotSent), nil)
	same(t, "which makes a card", h.report(numbered(firing, 1, 1)).Created, true)
}

func TestGroup_RemindsADepartmentWhoseMembersAreNotKnown(t *testing.T) {
	department := card.Audience{Departments: []int64{2}}
	h := newHistory(t, Settings{To: department, Escalate: []card.Escalation{{After: time.Minute}}})
	h.report(numbered(firing, 1, 1))
	h.now = h.now.Add(time.Minute)
	commit(h, store.Tick{})
	same(t, "messages", h.settle(card.Accepted), []card.Audience{department, department})
	create := read(t, h.source, "{"+numbered(firing, 1, 1)+"}").Create
	same(t, "needs format 2", create.Spec.NeedsMembers(create.To), false)
}

func TestGroup_TellsEveryChatEachTimeThatAnAlertGetsWorse(t *testing.T) {
	first, second := card.Audience{Chat: "wr1"}, card.Audience{Chat: "wr2"}
	h := newHistory(t, Settings{Channel: "bot:oncall", To: first, Format: Events, Escalate: []card.Escalation{{After: time.Minute, To: second}}})
	told := func(severity string) []card.Audience {
		h.deliver([]byte(strings.Replace(eventBody, "Critical", severity, 1)))
		h.now = h.now.Add(time.Minute)
		commit(h, store.Tick{})
		return h.settle(card.Accepted)
	}
	both := []card.Audience{first, second}
	same(t, "told", [][]card.Audience{told("warning"), told("critical"), told("warning"), told("critical")}, [][]card.Audience{both, both, nil, both})
}

func TestGroup_ARepeatGetsACardOnceTheOldOneIsGone(t *testing.T) {
	for name, lose := range map[string]func(*history, card.Card){
		"restored": func(h *history, _ card.Card) {
			_, err := h.store.Rewind(store.Rewind{Now: h.now})
			h.must(err)
		},
		"purged": func(h *history, c card.Card) {
			h.push(c, card.MoveClaim, card.MoveDone)
			h.report(numbered(firing, 1, 1))
			commit(h, store.Control{Destination: c.Spec.Channel, Action: store.Clear})
			h.now = h.now.Add(time.Hour)
			commit(h, store.Sweep{Retention: time.Minute})
		},
		"silenced, and never checked": func(h *history, c card.Card) {
			h.push(c, card.MoveAct)
			h.report(numbered(firing, 1, 1))
			h.now = h.now.Add(time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHistory(t, Settings{Silence: time.Hour})
			c := h.report(numbered(firing, 1, 1)).Card.Card
			h.settle(card.Accepted)
			lose(h, c)
			same(t, "a new card", h.report(numbered(firing, 1, 1)).Created, true)
			h.wantLive("[{实例 db1}]")
		})
	}
}

func TestGroup_ARepeatBringsNewSettings(t *testing.T) {
	h := newHistory(t, Settings{RepeatAfter: time.Minute})
	h.finish(h.report(numbered(firing, 1, 1)))
	h.report(numbered(firing, 1, 1))
	h.settle(card.Accepted)
	moved := card.Audience{Users: []string{"wangwu"}}
	h.source = newSource(t, Settings{To: moved})
	h.report(numbered(firing, 1, 1))
	h.now = h.now.Add(time.Minute)
	commit(h, store.Tick{})
	same(t, "the repeat goes to", h.settle(card.Accepted), []card.Audience{moved})
}

func TestGroup_OfOneOrganizationIsNotResolvedByAnother(t *testing.T) {
	h := newHistory(t, Settings{})
	h.report(numbered(firing, 1, 1), `"orgId": 1`)
	h.report(numbered(resolved, 1, 1), `"orgId": 2`)
	h.wantLive("[{实例 db1}]")
	identities, _, err := Identities([]byte(`[{"fingerprint": "1"}]`))
	h.must(err)
	if a := h.command([]byte(`{"orgId": 1, ` + numbered(firing, 1, 1) + `}`)).Report.Firing[0]; !slices.Contains(identities, a.Identity) {
		t.Error("a check would take the alert for resolved")
	}
}

func TestSilence_KeepsTheLabelsThatFit(t *testing.T) {
	body := fmt.Sprintf(`{"status": "firing", "groupLabels": {"alertname": "Disk"}, "alerts": [{"labels": {"alertname": "Disk", "query": %q, "team": "db"}}]}`, strings.Repeat("x", 9000))
	same(t, "matchers", string(read(t, newSource(t, Settings{Silence: time.Hour}), body).Create.Spec.Action.Payload), `{"alertname":"Disk","team":"db"}`)
}

func TestRead_TellsAlertsApartByLabelsOfAnyLength(t *testing.T) {
	long := strings.Repeat("x", 2*longName)
	body := fmt.Sprintf(`{"status": "firing", "alerts": [{"labels": {"a": "%s1"}}, {"labels": {"a": "%[1]s2"}}, {"labels": {"a": "%[1]s1"}}]}`, long)
	same(t, "alerts", len(read(t, newSource(t, Settings{}), body).Live), 2)
}

func TestRoutingKey_IsTheBodysOwnWhereverItStands(t *testing.T) {
	for body, want := range map[string]string{
		`{"payload": {"routing_key": "rabbit"}, "x": "routing_key", "routing_key": "k"}`: "k",
		"\ufeff" + `{"routing_key": "k", "payload": {"summary": "cut sh`:                 "k",
		`{"payload": {"routing_key": "rabbit"}}`:                                         "",
		`{"routing_key": 7}`:                                                             "",
	} {
		same(t, body, RoutingKey([]byte(body)), want)
	}
}
