package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

func (o office) awaitSocket() {
	o.t.Helper()
	o.awaitStatus("the bot connected", func(s view.Status) bool { return len(s.Bots) == 1 && s.Bots[0].Connected })
}

// awaitNote waits for a further message about a card that holds the words.
func (o office) awaitNote(id, user, words string) {
	o.t.Helper()
	rig.Eventually(o.t, func() error {
		if note := o.copyOf(id, user); note.TaskID == id || !strings.Contains(note.Text(), words) {
			return fmt.Errorf("%s has no note of %q, only %s:\n%s", user, words, note.TaskID, note.Text())
		}
		return nil
	})
}

func TestGroup_EvictionShowsInStatusAndWorkWaits(t *testing.T) {
	t.Parallel()
	o := openOffice(t, staff(t, 3), "").inGroup()
	early := o.send(view.NewCard{})
	o.Bot.Evict()
	if reply := o.prepare(early, "u0001", "claim").Deliver(t.Context()); reply.Err == nil {
		t.Errorf("a press with no socket was answered:\n%s", reply.Text())
	}
	late := o.post(view.NewCard{})

	// Only the leader saw it happen, and every node must tell.
	for _, n := range o.cluster.Nodes {
		rig.Eventually(t, func() error {
			s, err := n.Status(t.Context())
			if err == nil && (len(s.Bots) != 1 || s.Bots[0].EvictedAt.IsZero()) {
				return fmt.Errorf("%s shows %+v", n.Name, s.Bots)
			}
			return err
		})
	}
	o.expect(o.cluster.Run(t.Context(), "status").Stdout, "another program took the socket") // It may be back by now.

	o.copyOf(late, "u0001")
	o.press(early, "u0002", "claim", "0002 接单")
	wantSame(t, "winners", o.card(early).Winners, "u0002")
}

func TestGroup_EndIsPostedAndTheNextPressRedraws(t *testing.T) {
	t.Parallel()
	erp := rig.StartBackend(t, func(w http.ResponseWriter, _ *http.Request, _ rig.Call) { w.WriteHeader(http.StatusAccepted) })
	shared := openOffice(t, staff(t, 5), erp.Section("backends.erp")).inGroup()
	for shows, end := range map[string]func(o office) (id, liveKey string){
		"已过期": func(o office) (string, string) { return o.send(view.NewCard{ExpiresIn: "5s"}), "claim" },
		"已取消": func(o office) (string, string) {
			id := o.send(view.NewCard{})
			o.order(id, "cancel")
			return id, "claim"
		},
		"PO-1001": func(o office) (string, string) {
			id := o.send(view.NewCard{Backend: "erp"})
			o.press(id, "u0001", "claim", "处理中")
			o.call(http.MethodPost, "/v1/cards/"+id+"/complete", view.Completion{Result: view.Result{Text: "PO-1001"}}, nil)
			return id, "refresh"
		},
	} {
		t.Run(shows, func(t *testing.T) {
			t.Parallel()
			o := shared.within(t)
			id, key := end(o)
			o.awaitNote(id, "u0005", shows)
			ended := o.card(id)
			if !ended.Delivery.Stale {
				t.Errorf("nothing could redraw the card, yet delivery is %+v", ended.Delivery)
			}
			o.press(id, "u0002", key, shows)
			o.awaitCopies(id, len(o.Users), shows)
			o.awaitDrawn(id)
			wantSame(t, "winners", o.card(id).Winners, ended.Winners...)
		})
	}
}

func TestGroup_CardsKeepTheirOrderThroughAFailover(t *testing.T) {
	t.Parallel()
	o := openOffice(t, staff(t, 3), "").inGroup()
	o.awaitSocket()
	leader := o.leader()
	o.Sim.FailNext(wecomsim.BotSend, wecomsim.Fault{}, wecomsim.Fault{}, wecomsim.Fault{LoseResponse: true})
	var ids []string
	for range 8 {
		ids = append(ids, o.post(view.NewCard{}))
	}
	o.copyOf(ids[2], "u0001")
	leader.Kill()
	o.awaitIdle()
	wantSame(t, "the chat", o.Bot.TaskIDs(), ids...)
}

func TestGroup_MentionGivesAnIDThatCardsReach(t *testing.T) {
	t.Parallel()
	o := openOffice(t, staff(t, 3), "").inGroup()
	o.Bot.AddChat("wr-new", "u0001", "u0002")
	o.awaitSocket()
	o.expect(rig.Must(o.Bot.Mention(t.Context(), "wr-new", "u0001", "你好"))(t), "wr-new")

	var created view.Detail
	o.call(http.MethodPost, "/v1/cards", view.NewCard{Bot: rig.BotName, To: view.Audience{Chat: "wr-new"}, Rule: card.RuleClaim, Title: "新群"}, &created)
	o.awaitCopies(created.ID, 2, "新群")
}

func TestGroup_EncryptedIDsBecomeRealOnes(t *testing.T) {
	t.Parallel()
	erp, company := rig.StartBackend(t, nil), staff(t, 3)
	company.Bot = company.Sim.AddBot(wecomsim.BotConfig{ID: "aib-encrypted", EncryptedIDs: true})
	company.Bot.AddChat(rig.ChatID, company.Users...)
	company.Bot.Activate(rig.ChatID)
	o := openOffice(t, company, erp.Section("backends.erp")).inGroup()
	id := o.send(view.NewCard{Backend: "erp"})
	o.press(id, "u0002", "claim", "处理中")

	wantSame(t, "the backend heard", o.heard(erp, id, 1), "card.claimed u0002")
	o.await(id, "completed for u0002", func(d view.Detail) bool {
		return d.State == card.Completed && slices.Equal(d.Winners, []string{"u0002"})
	})
	o.awaitNote(id, "u0003", rig.Name("u0002"))
	o.press(id, "u0003", "refresh")
	o.awaitCopies(id, len(o.Users), rig.Name("u0002"))
}
