package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

// The tests in this file hold dibs to a time, so none runs beside another.

const (
	crowdSize = 500
	// promisedTime is measured at the node. The allowance is for the way there
	// and back, in a test process that plays 500 phones on the same cores.
	promisedTime, allowance = 4 * time.Second, 750 * time.Millisecond
)

// outages are the ways in which a leader goes without a word.
func outages() map[string]func(*rig.Node) {
	return map[string]func(*rig.Node){"killed": (*rig.Node).Kill, "frozen": (*rig.Node).Freeze}
}

// lineUp has everybody tap a card. WeCom's repeats are off, since they would
// hide a late answer.
func (o office) lineUp(task string) []wecomsim.Press {
	o.t.Helper()
	return view.Map(rig.Must(o.board().PrepareAll(task, o.Users, "claim"))(o.t), wecomsim.Press.Once)
}

// race delivers the presses at once, and expects each to be answered in time.
func (o office) race(presses []wecomsim.Press) []wecomsim.Reply {
	o.t.Helper()
	replies := wecomsim.Race(o.t.Context(), presses)
	var slowest time.Duration
	for _, r := range replies {
		if slowest = max(slowest, r.Took); r.Err != nil || r.Card == nil || r.Took > promisedTime+allowance {
			o.t.Fatalf("%s got status %d after %v: %v", r.User, r.Status, r.Took, r.Err)
		}
	}
	o.t.Logf("the slowest of %d answers took %v", len(replies), slowest)
	return replies
}

// soleWinner holds every answer, every running node and every phone to one winner.
func (o office) soleWinner(id, task string, replies []wecomsim.Reply) {
	o.t.Helper()
	winners := o.card(id).Winners
	if len(winners) != 1 {
		o.t.Fatalf("the winners are %v", winners)
	}
	for _, r := range replies {
		won, congratulated := r.User == winners[0], strings.Contains(r.Text(), "抢单成功")
		// What goes to a whole group congratulates nobody.
		if congratulated != (won && !r.Everybody) || !won && !strings.Contains(r.Text(), digits(winners[0])+" 接单") {
			o.t.Fatalf("%s won, and %s was told:\n%s", winners[0], r.User, r.Text())
		}
	}
	for _, n := range o.cluster.Nodes {
		if n.Running() {
			rig.Eventually(o.t, func() error {
				d, err := n.Card(o.t.Context(), id)
				if err == nil {
					wantSame(o.t, "winners on "+n.Name, d.Winners, winners...)
				}
				return err
			})
		}
	}
	o.awaitDrawn(id)
	o.awaitCopies(task, len(o.Users), digits(winners[0])+" 接单")
}

func TestRace_OneWinnerInFiveHundred(t *testing.T) {
	o := openOffice(t, staff(t, crowdSize), "")
	id := o.send(view.NewCard{})
	replies := o.race(o.lineUp(id))
	o.soleWinner(id, id, replies)

	nodes := map[string]bool{}
	for _, r := range replies {
		nodes[r.URL] = true
	}
	if len(nodes) != 3 {
		t.Errorf("the presses were answered by %v, not by all three nodes", nodes)
	}
	// A second redraw puts the name on late answers that showed only the id.
	o.awaitIdle()
	o.awaitCopies(id, crowdSize, rig.Name(o.card(id).Winners[0]))
	if redraws := o.Sim.Count(wecomsim.Update); redraws > 2 {
		t.Errorf("one decision cost %d redraws", redraws)
	}
}

func TestRace_IsDecidedInTimeAsTheLeaderGoes(t *testing.T) {
	for name, strike := range outages() {
		t.Run(name, func(t *testing.T) {
			o := openOffice(t, staff(t, crowdSize), "")
			id := o.send(view.NewCard{})
			presses, leader := o.lineUp(id), o.leader()
			o.CallBack(o.cluster.Others(leader)...)
			strike(leader)
			replies := o.race(presses)
			leader.Thaw() // a leader that comes back must not decide the card again
			o.soleWinner(id, id, replies)
		})
	}
}

func TestRace_NobodyWinsWithoutAMajority(t *testing.T) {
	for _, survivor := range []string{"leader", "follower"} {
		t.Run(survivor, func(t *testing.T) {
			t.Parallel() // with each other alone: the crowds are small, and mostly wait
			o := openOffice(t, staff(t, 50), "")
			id := o.send(view.NewCard{})
			presses, alone := o.lineUp(id), o.leader()
			if survivor == "follower" {
				alone = o.cluster.Others(alone)[0]
			}
			o.CallBack(alone)
			for _, n := range o.cluster.Others(alone) {
				n.Kill()
			}
			for _, r := range wecomsim.Race(t.Context(), presses) {
				if r.Status != http.StatusServiceUnavailable || r.Card != nil || r.Took > promisedTime+allowance {
					t.Fatalf("%s got status %d after %v, %v:\n%s", r.User, r.Status, r.Took, r.Err, r.Text())
				}
			}
			o.awaitCopies(id, len(o.Users), "待接单")
			if err := o.App.CheckURL(t.Context(), alone.CallbackURL()); err != nil {
				t.Errorf("with no leader: %v", err)
			}

			// A refused press may yet count, so WeCom's repeats settle who won.
			rig.Check(t, o.cluster.Start(t.Context()))
			o.soleWinner(id, id, o.race(presses))
		})
	}
}

func TestRace_InAGroupBeforeAndAfterAFailover(t *testing.T) {
	for name, strike := range outages() {
		t.Run(name, func(t *testing.T) {
			o := openOffice(t, staff(t, crowdSize), "").inGroup()
			before, after := o.send(view.NewCard{}), o.send(view.NewCard{})
			o.soleWinner(before, before, o.race(o.lineUp(before)))

			old, subscriptions := o.leader(), o.Bot.Subscriptions()
			strike(old)
			rig.Eventually(t, func() error {
				if o.Bot.Subscriptions() == subscriptions {
					return fmt.Errorf("nobody has taken over the socket from %s", old.Name)
				}
				return nil
			})
			old.Thaw()
			o.soleWinner(after, after, o.race(o.lineUp(after)))

			// The new leader knows what the old one decided.
			o.press(before, o.Users[0], "refresh", digits(o.card(before).Winners[0]))
			if n := o.Bot.Subscriptions() - subscriptions; n != 1 {
				t.Errorf("the socket changed hands %d times in one failover", n)
			}
		})
	}
}

func TestRace_ForAnotherSystemsCard(t *testing.T) {
	erp, company := rig.StartBackend(t, nil), staff(t, crowdSize)
	company.AppConfig = `adopt = { keys = ["claim"], backend = "erp" }`
	o := openOffice(t, company, erp.Section("backends.erp"))
	const task = "legacy-4711"
	rig.Must(o.App.SendForeign(wecomsim.Card{
		Type: wecomsim.ButtonInteraction, TaskID: task,
		MainTitle: &wecomsim.Heading{Title: "旧系统的工单"}, Buttons: []wecomsim.Button{{Text: "抢单", Key: "claim"}},
	}, o.Users...))(t)
	presses := o.lineUp(task)
	replies := o.race(presses)

	id := o.find(task)
	o.soleWinner(id, task, replies)
	winner := o.awaitState(id, card.Completed).Winners[0]
	for user, shown := range o.App.Copies(task) {
		if shown.Pressable() || shown.Title() != "旧系统的工单" {
			t.Fatalf("the copy of %s is not the old card greyed:\n%s", user, shown.Text())
		}
	}

	// WeCom repeats every press, and each gets what it got before.
	o.soleWinner(id, task, o.race(presses))
	o.awaitIdle()
	wantSame(t, "the backend heard", o.heard(erp, id, 1), "card.claimed "+winner)
}
