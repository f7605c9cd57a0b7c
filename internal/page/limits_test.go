package page_test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"dibs/internal/card"
	"dibs/internal/page"
	"dibs/internal/press/presstest"
	"dibs/internal/wecomsim"
)

// flood starts n requests, and returns how many were answered before any time had passed.
func flood(wg *sync.WaitGroup, n int, request func(i int)) int {
	var answered atomic.Int32
	for i := range n {
		wg.Go(func() {
			request(i)
			answered.Add(1)
		})
	}
	synctest.Wait()
	return int(answered.Load())
}

func TestLimits_VisitorsTakeOnlyTheirOwnPlaces(t *testing.T) {
	run(t, func(f *fixture) {
		f.nodes[1] = f.nodes[0]
		crowd := wecomsim.Crowd(10)
		f.Sim.AddUsers(crowd...)
		var phones []*phone
		for _, user := range crowd {
			phones = append(phones, f.phone(user.ID).get(home).phone)
		}
		f.Log.NoMajority.Store(true)
		var wg sync.WaitGroup
		if refused := flood(&wg, 100, func(int) { phones[0].get(home) }); refused != 100-64 {
			t.Errorf("%d of one person's were refused", refused)
		}
		if refused := flood(&wg, 9*30, func(i int) { phones[1+i%9].get(home) }); refused != 64+9*30-page.MaxInFlight {
			t.Errorf("%d of the others' were refused", refused)
		}
		if busy := phones[9].get(home).shows(http.StatusServiceUnavailable, "人太多"); busy.header.Get("Connection") != "close" {
			t.Error("the connection stays open")
		}
		f.Log.NoMajority.Store(false)
		id := f.Post(card.Spec{Channel: presstest.App, Rule: card.RuleClaim, Title: "T"})
		if reply, err := f.SimApp.Press(f.t.Context(), id.String(), "lisi", "claim"); err != nil || reply.Status != http.StatusOK || reply.Took != 0 {
			t.Errorf("a press got %+v", reply)
		}
		wg.Wait()
		phones[0].get(home).reads()
	})
}

func TestLimits_SignInsHoldUpNeitherSendsNorVisitors(t *testing.T) {
	run(t, func(f *fixture) {
		f.nodes[1] = f.nodes[0]
		signedIn, stranger := f.phone("lisi").get(home), f.phone("an outsider")
		back, before := stranger.wayBack(home), f.Sim.Count(wecomsim.SignIn)
		f.Sim.SetLatency(time.Minute, wecomsim.SignIn)
		var wg sync.WaitGroup
		if refused := flood(&wg, 300, func(int) { stranger.get(back) }); refused != 300-page.MaxInFlight {
			t.Errorf("%d were refused", refused)
		}
		began := time.Now()
		signedIn.open(f.Post(card.Spec{Channel: presstest.App, Rule: card.RuleClaim, Title: "T"})).tap("抢单").reads("抢单成功")
		if calls := f.Sim.Count(wecomsim.SignIn) - before; time.Since(began) != 0 || calls > 8 {
			t.Errorf("it took %v, behind %d calls", time.Since(began), calls)
		}
		wg.Wait()
	})
}

func TestLimits_OnePersonCannotFillTheLog(t *testing.T) {
	run(t, func(f *fixture) {
		f.nodes[1] = f.nodes[0]
		id := f.create(card.Spec{Rule: card.RuleClaim}, to("lisi", "wangwu"))
		claim := f.phone("lisi").open(id).form("抢单")
		claim.stopAtRedirects()
		for range 300 {
			claim.send().shows(http.StatusSeeOther)
		}
		claim.send().shows(http.StatusTooManyRequests, "操作太频繁")
		time.Sleep(time.Second)
		claim.send().shows(http.StatusSeeOther)
	})
}
