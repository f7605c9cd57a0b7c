package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"dibs/internal/card"
	"dibs/store"
	"dibs/store/queue"
)

const oncall card.Destination = "bot:oncall"

var destinations = []card.Destination{ops, erp, oncall, "feed:audit", "alerts:prod"}

// traffic commits random commands of every kind, as leaders and clients might,
// with repeats and results that come too late.
type traffic struct {
	*fixture
	random *rand.Rand
	cards  []card.ID
	ran    []queue.Job
	// presses and creates are kept to be repeated.
	presses []store.Press
	creates []store.Create
}

func newTraffic(f *fixture, random *rand.Rand) *traffic { return &traffic{fixture: f, random: random} }

func oneOf[T any](t *traffic, choices ...T) T { return choices[t.random.IntN(len(choices))] }

func (t *traffic) oneIn(n int) bool { return t.random.IntN(n) == 0 }

func recent[T any](t *traffic, all []T) T { return oneOf(t, all[max(len(all)-5, 0):]...) }

func (t *traffic) play(commands int) {
	for range commands {
		t.pass(time.Duration(t.random.IntN(3000)) * time.Millisecond)
		if t.oneIn(400) {
			t.pass(70 * time.Minute)
		}
		switch n := t.random.IntN(40); {
		case n < 3 || len(t.cards) == 0:
			t.newCard()
		case n < 13:
			t.pressSomething()
		case n < 16:
			t.giveOrder()
		case n < 18:
			do(t.fixture, store.Tick{})
			do(t.fixture, store.Sweep{Retention: 4 * time.Minute})
		case n < 19:
			t.control()
		case n < 21:
			t.reportAlerts()
		case n < 22:
			do(t.fixture, store.CutFeed{Feed: "feed:audit", MaxEvents: 20})
			do(t.fixture, store.Drawn{Task: recent(t, t.cards).TaskID(t.random.IntN(2)), Version: uint32(1 + t.random.IntN(3))})
			do(t.fixture, store.RaiseFormat{To: 1})
		case n < 25 && t.Format() >= 2:
			oneOf(t, t.changeRotas, t.changeRotas, t.changeDirectory, t.changeCard, t.changeCard, t.changeCard)()
		case n < 27 && len(t.ran) > 0:
			t.runJob(recent(t, t.ran))
		default:
			if ready := slices.Concat(t.ready(oneOf(t, ops, ops, oncall)), t.ready(oneOf(t, destinations...))); len(ready) > 0 {
				t.ran = append(t.ran, oneOf(t, ready...))
				t.runJob(t.ran[len(t.ran)-1])
			}
		}
	}
}

func (t *traffic) once() store.Once {
	if t.oneIn(2) {
		return store.Once{}
	}
	return store.Once{Key: fmt.Sprint(t.random.IntN(40)), Fingerprint: []byte{byte(t.random.IntN(2))}, Lasts: 3 * time.Minute}
}

func (t *traffic) audience() card.Audience {
	if t.Format() >= 2 && t.oneIn(3) {
		return card.Audience{Rota: oneOf(t, rotas...)}
	}
	return oneOf(t, card.Audience{Users: []string{"a", "B", "c"}}, card.Audience{Users: []string{"d", "b"}},
		card.Audience{Users: []string{"a"}, Departments: []int64{2}}, card.Audience{Tags: []int64{7}}, card.Audience{Everyone: true})
}

func (t *traffic) spec() card.Spec {
	yesNo := []card.Option{{ID: "y", Text: "是"}, {ID: "n", Text: "否"}}
	if t.Format() >= 2 && t.oneIn(2) {
		return t.laterSpec()
	}
	return oneOf(t,
		card.Spec{Text: "正文", Fields: []card.Field{{Name: "n", Value: "v"}}, Link: "https://example.com", Metadata: []byte(`{"a":1}`)},
		card.Spec{Hold: true, Backend: "erp", OrderKey: "k"},
		card.Spec{Hold: true, ExpiresIn: 3 * time.Minute, Escalate: []card.Escalation{{After: 20 * time.Second, To: card.Audience{Users: []string{"d"}}}}},
		card.Spec{Seats: 2, Ref: "r", Labels: &card.Labels{Claim: "抢"}, Questions: []card.Question{{Key: "q", Widget: card.Dropdown, Options: yesNo}}},
		card.Spec{Template: []byte(`{}`), Buttons: []card.Button{{Key: "take", Means: card.MoveClaim}}, MenuKeys: []string{"more"}},
		card.Spec{Rule: card.RuleNotice, Client: "ci"},
		card.Spec{Rule: card.RuleApprove, Need: 2, Requester: "c", Backend: "erp", ExpiresIn: 2 * time.Minute},
		card.Spec{Rule: card.RuleApprove, NeedAll: true, Requester: "d", Escalate: []card.Escalation{{After: time.Minute}}},
		card.Spec{Rule: card.RulePoll, ExpiresIn: 2 * time.Minute, Escalate: []card.Escalation{{After: 30 * time.Second}}},
		card.Spec{Rule: card.RulePoll, Backend: "erp", Questions: []card.Question{{Key: "q", Widget: oneOf(t, card.Radio, card.Checkboxes), Options: yesNo}}},
		card.Spec{Channel: oncall, Hold: true, Backend: oneOf(t, "", "erp"), ExpiresIn: time.Minute},
		card.Spec{Channel: oncall, Rule: card.RuleApprove, Requester: "real-a", OrderKey: oneOf(t, "", "k")},
	)
}

func (t *traffic) newCard() {
	if len(t.creates) > 0 && t.oneIn(8) {
		do(t.fixture, recent(t, t.creates))
		return
	}
	create := t.request(t.spec())
	if to := t.audience(); !create.Spec.InChat() && t.oneIn(3) && len(create.Spec.Steps) == 0 && (t.Format() >= 2 || !create.Spec.NeedsMembers(to)) && create.Spec.Prepare(to) == nil {
		create.To = to
	}
	if t.oneIn(3) {
		create.Once, create.MaxBacklog = t.once(), oneOf(t, 0, 0, 3)
	}
	t.creates = append(t.creates, create)
	if reply := do(t.fixture, create); reply.Created {
		t.cards = append(t.cards, reply.Card.Card.ID)
	}
}

func (t *traffic) pressSomething() {
	if len(t.presses) > 0 && t.oneIn(10) {
		again := recent(t, t.presses)
		again.Code = fmt.Sprint("code", t.random.IntN(999))
		do(t.fixture, again)
		return
	}
	id := recent(t, t.cards)
	press := t.press(id, oneOf(t, "a", "A", "b", "c", "d", "e"), oneOf(t, "take", "more", "refresh", "act", "done", "nonsense", "renew", "nudge", "withdraw"))
	press.Task, press.Code, press.Menu = id.TaskID(oneOf(t, 0, 0, 0, 0, 1, 2)), fmt.Sprint("code", t.random.IntN(999)), t.oneIn(40)
	if d := t.detail(id); d != nil {
		c := d.Card
		likely := map[card.Rule][]card.Move{
			card.RuleClaim: {"claim", "claim", "release", "done"}, card.RuleApprove: {"approve", "approve", "approve", "reject"},
			card.RulePoll: {"answer"}, card.RuleNotice: {"refresh"},
		}
		if !t.oneIn(5) {
			press.Key = c.Key(oneOf(t, likely[c.Spec.Rule]...))
		}
		if c.State == card.Held && t.oneIn(2) {
			press.User = c.Winners[0]
		}
		if len(c.Spec.Questions) > 0 {
			press.Selections = []card.Selection{{Question: "q", Options: oneOf(t, []string{"y"}, []string{"n"}, []string{"n", "y"}, nil)}}
		}
		if c.Spec.InChat() {
			press.Channel, press.Directory, press.Code = oncall, oneOf(t, ops, ops, ""), ""
			press.User += oneOf(t, "", fmt.Sprint(len(t.cards)))
		}
	}
	if t.oneIn(12) {
		press.Channel, press.Directory = ops, ""
		press.Task, press.Adopt = fmt.Sprint("foreign", len(t.cards)/4-t.random.IntN(9)), &store.Adopt{ID: t.newID(), Backend: "erp", Hears: everything}
	}
	if d := t.detail(id); t.Format() >= 2 && d != nil && press.Adopt == nil && !d.Card.Spec.InChat() && t.oneIn(3) {
		press.Page = &store.PageMove{Step: d.Card.Step(), Comment: "好"}
	}
	t.presses = append(t.presses, press)
	do(t.fixture, press)
}

func (t *traffic) giveOrder() {
	order := card.Order{Verb: oneOf(t, card.Cancel, card.Close, card.Complete, card.Release, card.Retry, card.Retry, card.Resend, card.Resend)}
	id := recent(t, t.cards)
	d := t.detail(id)
	switch {
	case t.oneIn(2):
		order.By = card.By{Actor: "op", Reason: "原因", Client: "admin"}
	case order.Verb == card.Complete:
		order.Result = &card.Result{Text: "by hand"}
	case order.Verb == card.Resend && d != nil && d.Card.Spec.InChat():
		order.To.Chat = "wr2"
	case order.Verb == card.Resend:
		order.To = t.audience()
	}
	do(t.fixture, store.GiveOrder{Once: t.once(), Card: id, Order: order})
}

func (t *traffic) control() {
	command := store.Control{
		Once: t.once(), Destination: oneOf(t, destinations...),
		Action: oneOf[store.Action](t, "pause", "resume", "retry", "retry", "retry", "drop", "clear"),
	}
	if len(t.ran) > 0 && t.oneIn(3) {
		job := recent(t, t.ran).Head()
		command.Destination, command.Job = job.Destination, job.ID
	} else if t.oneIn(8) {
		command.Destination, command.Action = card.Adoption, oneOf(t, store.Pause, store.Resume, store.Resume)
	}
	do(t.fixture, command)
}

func (t *traffic) reportAlerts() {
	spec := card.Spec{Hold: true, Alert: &card.Alert{Severity: "critical"}, Action: &card.Action{Destination: "alerts:prod", Payload: []byte(`{}`), Lasts: 30 * time.Second}}
	if t.oneIn(4) {
		spec.Channel = oncall
	}
	create := t.request(spec)
	mark := func() uint64 { return uint64(len(t.cards)/8 + t.random.IntN(3)) }
	report := store.ReportSeries{Series: oneOf(t, "s1", "s2"), Live: []uint64{mark(), mark()}, Create: &create, Newest: card.Time(mark())}
	switch t.random.IntN(5) {
	case 0:
		report.Live, report.Gone, report.Over, report.Create = nil, report.Live, true, nil
	case 1:
		report.Live, report.Gone = report.Live[:1], report.Live[1:]
	case 2:
		report.Once, create.MaxBacklog = t.once(), oneOf(t, 0, 3)
	}
	if reply := do(t.fixture, report); reply.Created {
		t.cards = append(t.cards, reply.Card.Card.ID)
	}
}

func (t *traffic) runJob(job queue.Job) {
	if t.oneIn(5) {
		t.fail(job, false)
		return
	}
	switch j := job.(type) {
	case *store.SendJob:
		t.runSend(j)
	case *store.RedrawJob:
		s := read(t.fixture, func(tx *store.Tx) card.Send { s, _ := tx.Send(j.Card, j.Send); return s })
		if len(s.Codes) > 0 {
			version := s.Shows(t.detail(j.Card).Card).FaceVersion()
			do(t.fixture, store.Redrawn{Card: j.Card, Send: j.Send, Code: s.Codes[0].Value, Accepted: !t.oneIn(4), Version: version, Settled: t.oneIn(2)})
		}
	case *store.IdentifyJob:
		t.identify(j.Ref(), j.Lookup)
	case *store.CallJob:
		if len(j.Unidentified) > 0 {
			t.identify(j.Ref(), j.Lookup)
		} else if t.oneIn(5) {
			do(t.fixture, store.Finish{Job: j.Ref()})
		} else {
			do(t.fixture, store.Answered{Job: j.Ref(), Refusal: oneOf(t, "", "", "no"), Result: oneOf(t, nil, &card.Result{Text: "PO-1"})})
		}
	default:
		do(t.fixture, store.Finish{Job: job.Head().Ref()})
	}
}

func (t *traffic) fail(job queue.Job, notSent bool) {
	do(t.fixture, store.Defer{Job: job.Head().Ref(), Runs: job.Head().Runs, NotSent: notSent, Setback: queue.Setback{
		Gateway: t.Format() >= 2 && !t.oneIn(3),
		Why:     oneOf(t, queue.Postponed, queue.Failed, queue.Blocked, queue.Blocked, queue.Exhausted),
		Delay:   oneOf(t, 0, 5*time.Second), Error: "boom", Node: "n1", RetryFor: oneOf(t, time.Second, time.Hour, time.Hour),
	}})
}

func (t *traffic) identify(job queue.Ref, lookup store.Lookup) {
	var real []string
	for _, user := range lookup.Unidentified {
		plain := "real-" + strings.TrimPrefix(user, "real-")
		real = append(real, oneOf(t, plain, plain, user, ""))
	}
	do(t.fixture, store.Identify{Job: job, Real: real})
}

func (t *traffic) runSend(j *store.SendJob) {
	f := t.fixture
	switch d := t.detail(j.Card); {
	case d != nil && d.Card.Spec.Alert != nil && t.oneIn(2):
		do(f, store.Merge{Job: j.Ref(), Summary: f.newID(), Window: 30 * time.Second, Only: oneOf(t, nil, []string{"a"}, []string{"z"})})
	case t.Format() >= 2 && t.oneIn(6):
		do(f, store.DivideSend{Job: j.Ref(), Users: []string{"b"}, HaveRoom: t.oneIn(2)})
	case do(f, store.BeginSend{Job: j.Ref(), Attempt: uint64((t.Format() - 1) * t.random.IntN(3))}) == nil:
	case t.oneIn(5):
		t.fail(j, t.oneIn(2))
	default:
		do(f, store.Sent{
			Job: j.Ref(), Card: j.Card, Send: j.Send, Version: 1, Code: oneOf(t, "own", "own", ""), Error: "refused",
			Delivery: oneOf(t, card.Accepted, card.Accepted, card.Accepted, card.Unconfirmed, card.NotSent), Unreachable: oneOf(t, nil, nil, []string{"b"}),
		})
	}
}

// crowd takes one card to each limit on its people and its sends.
func (t *traffic) crowd() {
	users := make([]string, card.MaxUsers)
	for i := range users {
		users[i] = fmt.Sprint("u", i)
	}
	send := func(id card.ID, users ...string) *store.Refusal {
		return do(t.fixture, store.GiveOrder{Card: id, Order: card.Order{Verb: card.Resend, To: card.Audience{Users: users}}}).Refusal
	}
	large := t.create(card.Spec{Escalate: []card.Escalation{{After: time.Second, To: card.Audience{Users: []string{"a"}}}}}, users...)
	send(large, "a")
	t.pass(time.Second)
	do(t.fixture, store.Tick{})
	for often := t.create(card.Spec{}); send(often, "a") == nil; {
	}
	for do(t.fixture, store.Control{Destination: ops, Action: store.Clear}).More {
	}
}

// laterSpec is a card that needs format 2.
func (t *traffic) laterSpec() card.Spec {
	users := func(ids ...string) card.Audience { return card.Audience{Users: ids} }
	return oneOf(t,
		card.Spec{Priority: card.High, Hold: true, Pool: "desk", MaxHeld: 1, HoldFor: time.Minute, Backend: oneOf(t, "", "erp")},
		card.Spec{Channel: oncall, Hold: true, Pool: "desk", MaxHeld: 1},
		card.Spec{Rule: card.RulePoll, NeedAll: true},
		card.Spec{Cover: &card.Cover{Rota: oneOf(t, rotas...), User: "d", Start: card.At(t.now), End: card.At(t.now).Add(time.Minute)}},
		card.Spec{Hold: true, Escalate: []card.Escalation{{After: 20 * time.Second, To: t.audience()}}},
		card.Spec{Rule: card.RuleApprove, Reasons: []string{"y"}, CC: t.audience()},
		card.Spec{Rule: card.RuleApprove, Requester: "e", Backend: "erp", SkipRepeats: t.oneIn(2), CC: t.audience(), Steps: []card.Step{
			{Name: "一", To: users("a", "b"), Escalate: []card.Escalation{{After: 20 * time.Second}}},
			{To: oneOf(t, users("a"), users("e"), card.Audience{Tags: []int64{7}}), Fallback: users("d"), NeedAll: t.oneIn(2), ExpiresIn: 2 * time.Minute},
			{To: users("c", "d")},
		}},
	)
}

func (t *traffic) changeDirectory() {
	state := read(t.fixture, func(tx *store.Tx) store.DirectoryState { return tx.Directory(ops).State() })
	update := store.UpdateDirectory{
		App: ops, Revision: state.Revision, Last: true, Off: t.oneIn(20),
		Members:     []store.Member{{ID: oneOf(t, "a", "B", "c", "d", "e"), Active: !t.oneIn(4), Departments: []int64{oneOf[int64](t, 2, 3)}}},
		Departments: []store.Department{{ID: 2, Parent: oneOf[int64](t, 1, 3)}, {ID: 3, Parent: 2}},
		Tags:        []store.Tag{{ID: 7, Users: []string{"a"}, Departments: []int64{3}}},
	}
	if t.oneIn(10) {
		update.RemoveMembers, update.RemoveTags, update.RemoveDepartments = []string{"c"}, []int64{7}, []int64{3}
	}
	do(t.fixture, update)
}

func (t *traffic) changeCard() {
	anyone := func() string { return oneOf(t, "a", "b", "c", "d", "e", "real-a") }
	do(t.fixture, store.GiveOrder{Once: t.once(), Card: recent(t, t.cards), Order: oneOf(t,
		card.Order{Verb: card.Assign, User: anyone()},
		card.Order{Verb: card.Assign, User: anyone(), From: anyone(), Personal: t.oneIn(3), By: card.By{Actor: anyone()}},
		card.Order{Verb: card.Cosign, User: anyone(), IfState: oneOf(t, "", card.Open, card.Held)},
		card.Order{Verb: card.Edit, Changes: &card.Changes{Title: new(anyone()), Fields: &[]card.Field{}}},
		card.Order{Verb: card.Edit, Changes: &card.Changes{Priority: card.Low, ExpiresIn: oneOf(t, 0, time.Minute)}},
	)})
}
