package oncall_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/oncall"
	"dibs/internal/oncall/oncalltest"
	"dibs/internal/rota"
	"dibs/store"
)

const day = 24 * time.Hour

// monday is 09:00 in China on 4 January 2027.
var monday = card.At(time.Date(2027, 1, 4, 1, 0, 0, 0, time.UTC))

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func daily(users ...string) rota.Definition {
	return rota.Definition{App: "ops", TimeZone: "Asia/Shanghai", Fallback: []string{"boss"}, Layers: []rota.Layer{{Users: users, Start: "2027-01-04T09:00", Turn: "1d"}}}
}

func onWorkdays(users ...string) rota.Definition {
	d := daily(users...)
	d.Layers[0].Days = []string{rota.Workdays}
	return d
}

func mondayOff() rota.Year {
	date, _ := rota.ParseDate("2027-01-04")
	return rota.Year{Year: 2027, Days: []rota.Day{{Date: date, Off: true}}}
}

// site has the rota "ops", of ann, bob and cy, an hour into ann's first day.
type site struct {
	*oncalltest.Site
	t *testing.T
}

func open(t *testing.T) site {
	t.Parallel()
	s := site{oncalltest.Open(t, monday.Add(time.Hour)), t}
	s.Set("ops", daily("ann", "bob", "cy"))
	return s
}

func (s site) pass(d time.Duration) { s.Now = s.Now.Add(d) }

func (s site) request(spec card.Spec, to card.Audience) store.Create {
	s.t.Helper()
	s.pass(time.Millisecond) // so that cards have an order
	if spec.Channel = "app:ops"; spec.Title == "" {
		spec.Title = "T"
	}
	if spec.Rule == "" {
		spec.Rule = card.RuleClaim
	}
	if err := spec.Prepare(to); err != nil {
		s.t.Fatal(err)
	}
	return store.Create{ID: card.NewID(s.Now.Time()), Spec: spec, To: to}
}

func (s site) send(spec card.Spec, to card.Audience) card.ID {
	return s.Accept(s.request(spec, to)).Card.Card.ID
}

var toOps = card.Audience{Rota: "ops"}

// messages lists whom each of a card's messages goes to.
func (s site) messages(id card.ID) (all []string) {
	s.Read("ops", func(tx *store.Tx, _ *oncall.Rota) {
		for j := range tx.Queue.Jobs("app:ops", 0) {
			if j, ok := j.(*store.SendJob); ok && j.Card == id {
				all = append(all, strings.Join(j.To.Users, ",")+j.To.Rota)
			}
		}
	})
	return all
}

// asked is whom a card to a rota would go to now.
func (s site) asked(name string) string {
	return s.messages(s.send(card.Spec{Rule: card.RuleNotice}, card.Audience{Rota: name}))[0]
}

// told lists the rota's notices, oldest first.
func (s site) told() (users []string, last card.Card) {
	var ids []card.ID
	s.Read("ops", func(tx *store.Tx, _ *oncall.Rota) {
		ids, _ = tx.Cards(store.Filter{Ref: "rota:ops", Rule: card.RuleNotice}, card.ID{}, 100)
		last, _ = tx.Card(ids[0])
	})
	for _, id := range slices.Backward(ids) {
		users = append(users, s.messages(id)...)
	}
	return users, last
}

func (s site) shifts(since, until card.Time) (users []string) {
	s.Read("ops", func(_ *store.Tx, r *oncall.Rota) {
		for _, shift := range r.Shifts(since, until) {
			users = append(users, fmt.Sprint(strings.Join(shift.Users, ","), " ", shift.End.Time().Sub(shift.Start.Time()).Round(time.Minute).Hours()))
		}
	})
	return users
}

func (s site) refusal(command store.Command[store.Reply]) card.RefusalCode {
	if refusal := oncalltest.Do(s.Site, command).Refusal; refusal != nil {
		return refusal.Cause.Code
	}
	return ""
}

func TestRota_EachMessageGoesToWhoeverIsOnCallThen(t *testing.T) {
	s := open(t)
	claim := s.send(card.Spec{Escalate: []card.Escalation{{After: day, To: toOps}}}, toOps)
	approval := s.send(card.Spec{Rule: card.RuleApprove, CC: toOps, Steps: []card.Step{{To: toOps}, {To: toOps}}}, card.Audience{})
	s.pass(day)
	oncalltest.Do(s.Site, store.Tick{})
	same(t, "a claim", s.messages(claim), []string{"ann", "bob"})
	same(t, "a press from outside", s.Claim(claim, "cy"), card.VerdictNotAsked)

	approve := func(send int, user string) {
		same(t, "a step", s.messages(approval), []string{user})
		oncalltest.Do(s.Site, store.Press{Channel: "app:ops", Task: approval.TaskID(send), User: user, Key: "approve"})
	}
	approve(0, "ann")
	s.pass(day)
	approve(1, "bob")
	same(t, "cc", s.messages(approval), []string{"cy"})
	s.Accept(store.GiveOrder{Card: claim, Order: card.Order{Verb: card.Resend, To: card.Audience{Users: []string{"di", "CY"}, Rota: "ops"}}})
	same(t, "after an order", s.messages(claim), []string{"ann", "bob", "di,CY"})
}

func TestRota_RefusesACardThatThoseOnCallCouldNotDecide(t *testing.T) {
	s := open(t)
	elsewhere := card.Audience{Rota: "dba"}
	for _, tc := range []struct {
		spec card.Spec
		to   card.Audience
		want card.RefusalCode
	}{
		{card.Spec{}, elsewhere, card.NoSuchRota},
		{card.Spec{Rule: card.RuleApprove, CC: elsewhere}, toOps, card.NoSuchRota},
		{card.Spec{Seats: 2}, toOps, card.TooFewPeople},
		{card.Spec{Seats: 2, Escalate: []card.Escalation{{After: day, To: toOps}}}, toOps, ""},
		{card.Spec{Rule: card.RuleApprove, Requester: "ann"}, toOps, card.TooFewPeople},
		{card.Spec{Rule: card.RuleApprove, Requester: "ann", Steps: []card.Step{{To: toOps, Fallback: card.Audience{Users: []string{"di"}}}}}, card.Audience{}, ""},
	} {
		same(t, fmt.Sprintf("%+v", tc.spec), s.refusal(s.request(tc.spec, tc.to)), tc.want)
	}
	all := s.Accept(s.request(card.Spec{Rule: card.RuleApprove, NeedAll: true}, card.Audience{Users: []string{"di"}, Rota: "ops"}))
	same(t, "need all", all.Card.Card.Need(), 2)
}

func TestRota_TheFallbackIsAskedBesideSomebodyWhoHasLeft(t *testing.T) {
	s := open(t)
	oncalltest.Do(s.Site, store.UpdateDirectory{App: "app:ops", Last: true, Members: []store.Member{{ID: "ann", Name: "安"}, {ID: "bob", Active: true}, {ID: "boss", Active: true}}})
	same(t, "asked", s.asked("ops"), "ann,boss")
	s.Read("ops", func(_ *store.Tx, r *oncall.Rota) {
		warnings := r.PeopleWarnings()
		same(t, "warnings", []string{warnings[0].Cause, warnings[1].Cause}, []string{"has left, or cannot use the app: ann (安)", "not in the directory of app ops: cy"})
	})
}

func TestRota_StaysWhileAnUnfinishedCardNamesIt(t *testing.T) {
	s := open(t)
	ann := card.Audience{Users: []string{"ann"}}
	for _, send := range []func() card.ID{
		func() card.ID { return s.send(card.Spec{}, toOps) },
		func() card.ID { return s.send(card.Spec{Escalate: []card.Escalation{{After: day, To: toOps}}}, ann) },
		func() card.ID {
			return s.Accept(store.GiveOrder{Card: s.send(card.Spec{}, ann), Order: card.Order{Verb: card.Resend, To: toOps}}).Card.Card.ID
		},
		func() card.ID {
			cover, _ := s.Cover("ops", "ann", s.Now, s.Now.Add(day))
			return cover.ID
		},
	} {
		id := send()
		same(t, "deleting", s.refusal(store.DeleteRota{Rota: "ops"}), card.RotaInUse)
		s.Accept(store.GiveOrder{Card: id, Order: card.Order{Verb: card.Cancel}})
	}
	s.pass(3 * day)
	s.Keep("ops")
	s.Accept(store.DeleteRota{Rota: "ops"})
	s.Set("ops", daily("di", "ed"))
	same(t, "the past of a new rota of that name", s.shifts(monday, monday.Add(2*day)), []string{"di 24", "ed 24"})
}

func TestRota_TheLoserOfARaceLeavesNoShifts(t *testing.T) {
	s := open(t)
	s.pass(8 * day)
	topUp, _ := s.Owed("ops")
	loser, calendar, other := s.Plan("ops", daily("loser")), s.PlanCalendar(mondayOff()), s.Plan("dba", onWorkdays("di"))
	s.Set("ops", daily("winner"))
	oncalltest.Do(s.Site, topUp.(store.PlanRota))
	same(t, "refusals", []card.RefusalCode{s.refusal(loser), s.refusal(calendar), s.refusal(other)}, []card.RefusalCode{card.Outdated, card.Outdated, ""})
	same(t, "asked", s.asked("ops"), "winner")

	beforeCalendar := s.Plan("dba", onWorkdays("ed"))
	s.SetCalendar(mondayOff())
	same(t, "a change that missed the calendar's", s.refusal(beforeCalendar), card.Outdated)
}

func TestCalendar_ReachesEveryRotaInItsOwnCommit(t *testing.T) {
	s := open(t)
	s.Set("ops", onWorkdays("ann"))
	s.Set("dba", onWorkdays("di"))
	s.SetCalendar(mondayOff())
	same(t, "asked", []string{s.asked("ops"), s.asked("dba")}, []string{"boss", "boss"})
}

func TestCalendar_FitsOneCommandAtTheLimits(t *testing.T) {
	s := open(t)
	busiest := onWorkdays(strings.Repeat("a", 64), strings.Repeat("b", 64))
	busiest.Layers[0].Turn = "1h"
	for i := range 9 {
		busiest.Layers = append(busiest.Layers, rota.Layer{Users: []string{strings.Repeat("c", 64)}, Start: "2027-01-01", Turn: "1d", Hours: fmt.Sprintf("%d:10-%[1]d:20", 9+i)})
	}
	s.Set("ops", busiest)
	if size := len(store.Encode(s.PlanCalendar(rota.Year{Year: 2027}))); size*rota.MaxRotas > store.MaxCommand {
		t.Errorf("one rota takes %d bytes", size)
	}
}

func TestUpkeep_KeepsShiftsAheadAndTheFallbackCoversIfTheyRunOut(t *testing.T) {
	s := open(t)
	s.Set("ops", daily("ann"))
	for s.Now < monday.Add(100*day) {
		s.Now = s.Keep("ops")
	}
	same(t, "after 100 days", s.asked("ops"), "ann")
	last := s.Now
	s.Keep("ops")
	s.pass(36 * day)
	same(t, "with no leader for 36 days", s.asked("ops"), "boss")
	s.Keep("ops")
	same(t, "with one again", s.asked("ops"), "ann")
	same(t, "the past", s.shifts(last.Add(35*day+time.Hour), s.Now.Add(-time.Hour)), []string{"boss 24"})
}

func TestUpkeep_ForgetsShiftsAfterTwoYears(t *testing.T) {
	s := open(t)
	for s.Now < monday.Add(store.ShiftsKept+20*day) {
		s.pass(30 * day)
		s.Keep("ops")
	}
	same(t, "forgotten", s.shifts(monday.Add(-day), monday.Add(10*day)), nil)
	same(t, "kept", s.shifts(monday.Add(60*day), monday.Add(62*day)), []string{"ann 24", "bob 24"})
}

func TestUpkeep_RecoversFromAClockThatWasFarAhead(t *testing.T) {
	s := open(t)
	s.Now = monday.Add(400 * day)
	s.Keep("ops")
	s.Now = monday.Add(day + time.Hour)
	s.Keep("ops")
	s.Override("ops", "di", s.Now, s.Now.Add(time.Hour))
	same(t, "asked", s.asked("ops"), "di")
	same(t, "shifts", s.shifts(monday, monday.Add(3*day)), []string{"ann 24", "bob 1", "di 1", "bob 22", "cy 24"})
}

func TestNotice_ComesOnceForEachShift(t *testing.T) {
	s := open(t)
	same(t, "the next look", s.Keep("ops"), monday.Add(day))
	s.pass(time.Hour)
	s.Set("ops", daily("ann", "bob", "bob"))
	s.Override("ops", "ann", s.Now, s.Now.Add(time.Hour))
	s.Now = s.Keep("ops")

	deposed, _ := s.Owed("ops")
	s.Keep("ops")
	s.pass(-2 * time.Second) // The next leader's clock is behind.
	oncalltest.Do(s.Site, deposed.(store.BeginShift))
	s.Now = s.Keep("ops")
	same(t, "bob's two turns end", s.Now, monday.Add(3*day))
	s.Keep("ops")
	s.pass(3 * day) // Nobody leads until ann is on again.
	s.Keep("ops")
	told, _ := s.told()
	same(t, "told", told, []string{"ann", "bob", "ann", "ann"})
}

func TestNotice_SaysWhatIsOpenOrHeld(t *testing.T) {
	s := open(t)
	s.Claim(s.send(card.Spec{Title: "done"}, toOps), "ann")
	s.Claim(s.send(card.Spec{Title: "db1 is down", Hold: true}, toOps), "ann")
	s.send(card.Spec{Title: "not yet theirs", Escalate: []card.Escalation{{After: 9 * day, To: toOps}}}, card.Audience{Users: []string{"di"}})
	for _, title := range []string{"one\ntwo", strings.Repeat("长", 99), "three", "four"} {
		s.send(card.Spec{Title: title}, toOps)
	}
	s.pass(day)
	s.Keep("ops")
	_, notice := s.told()
	same(t, "text", notice.Spec.Title+"\n"+notice.Spec.Text, "You are on call: ops\n• one two\n• "+strings.Repeat("长", 28)+"…\n• three\n• db1 is down · ANN\nand 1 more")
	same(t, "rows", notice.Spec.Fields, []card.Field{{Name: "Until", Value: "01-06 Wed 09:00"}, {Name: "Open", Value: "4"}, {Name: "Held", Value: "1"}})
}

func TestCover_TakesOnlyTheAskersShiftsFromTheWinOn(t *testing.T) {
	s := open(t)
	s.Painter.Language = face.Chinese
	_, err := s.Cover("ops", "cy", s.Now, monday.Add(2*day))
	if err == nil || !strings.Contains(err.Error(), "cy has no shift") {
		t.Errorf("with no shift: %v", err)
	}
	create, _ := s.Cover("ops", "ANN", monday, monday.Add(3*day+6*time.Hour))
	same(t, "text", create.Spec.Title+"\n"+create.Spec.Text, "ANN 请人替班\n• 01-04 周一 10:00 至 01-05 周二 09:00\n• 01-07 周四 09:00 至 01-07 周四 15:00")
	s.pass(time.Hour)
	same(t, "verdicts", []card.Verdict{s.Claim(create.ID, "ann"), s.Claim(create.ID, "cy"), s.Claim(create.ID, "bob")},
		[]card.Verdict{card.VerdictNotAsked, card.VerdictWon, card.VerdictTooLate})
	same(t, "who is asked, and who is told the end", s.messages(create.ID), []string{"bob,cy", "ANN"})
	same(t, "shifts", s.shifts(monday, monday.Add(4*day)), []string{"ann 2", "cy 22", "bob 24", "cy 30", "ann 18"})
}

func TestHours_CountFromTheFirstTurn(t *testing.T) {
	s := open(t)
	s.SetCalendar(mondayOff())
	s.Override("ops", "di", monday.Add(5*day), monday.Add(5*day+2*time.Hour))
	s.Read("ops", func(_ *store.Tx, r *oncall.Rota) {
		same(t, "hours", r.Hours(monday.Add(-30*day), monday.Add(7*day)), []rota.Hours{
			{User: "ann", Workdays: (9 + 24 + 9) * time.Hour, Restdays: (15 + 15) * time.Hour},
			{User: "bob", Workdays: (24 + 15) * time.Hour, Restdays: 9 * time.Hour},
			{User: "cy", Workdays: 24 * time.Hour, Restdays: 22 * time.Hour},
			{User: "di", Restdays: 2 * time.Hour},
		})
	})
}
