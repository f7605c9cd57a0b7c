package faults

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"dibs/internal/e2e/rig"
	"dibs/internal/wecomsim"
)

// A mood is how WeCom or the backend treats calls for a while.
type mood int

const (
	well mood = iota
	failing
	stalling
	losing // the call takes effect, and its response is lost
)

const (
	backendTimeout = time.Second
	stallTime      = backendTimeout + 500*time.Millisecond
	// Retries back off threefold, so more upsets than this would only add waiting.
	upsetsPerCard = 2
)

// temper is the mood of an outside party.
type temper struct {
	mu     sync.Mutex
	mood   mood
	until  time.Time
	upsets map[string]int // by card
	total  int
}

func (t *temper) set(m mood, d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.mood, t.until = m, time.Now().Add(d)
}

func (t *temper) towards(card string) (m mood, nth int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().After(t.until) || t.upsets[card] == upsetsPerCard {
		return well, 0
	}
	if t.upsets == nil {
		t.upsets = map[string]int{}
	}
	t.upsets[card]++
	t.total++
	return t.mood, t.total
}

func (t *temper) weComFault(call wecomsim.Call) wecomsim.Fault {
	if call.TaskID == "" {
		return wecomsim.Fault{}
	}
	m, nth := t.towards(call.TaskID)
	faults := [][]wecomsim.Fault{
		well:     {{}},
		failing:  {{Errcode: -1}, {LoseRequest: true}, {ExpireTokens: true}},
		stalling: {{DelayBefore: stallTime}, {DelayAfter: stallTime}},
		losing:   {{LoseResponse: true}},
	}[m]
	return faults[nth%len(faults)]
}

// A call is a request that the backend got, and what it made of it.
type call struct {
	rig.Call
	handled bool // as opposed to turned away
	refused bool
}

// backend is the business system. It refuses the decisions of cards whose
// text ends in refuseMe.
type backend struct {
	temper
	callsMu sync.Mutex
	calls   map[string][]call // by card
}

const refuseMe = "库存不足"

var (
	decisions = strings.Fields("claimed approved rejected closed")
	// heard are the types of event that the backend asks for.
	heard = slices.Concat(decisions, strings.Fields("released done expired cancelled failed step_approved assigned cosigned"))
)

func isDecision(event string) bool {
	return slices.Contains(decisions, strings.TrimPrefix(event, "card."))
}

func (b *backend) answer(w http.ResponseWriter, r *http.Request, got rig.Call) {
	card := got.Data.Card
	m, _ := b.towards(card.ID)
	c := call{Call: got, handled: m != failing, refused: strings.HasSuffix(card.Text, refuseMe) && isDecision(got.Type)}
	b.callsMu.Lock()
	b.calls[card.ID] = append(b.calls[card.ID], c)
	b.callsMu.Unlock()

	switch {
	case m == failing:
		w.WriteHeader(http.StatusInternalServerError)
	case m == stalling:
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case m == losing:
		panic(http.ErrAbortHandler)
	case c.refused:
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
}

func (b *backend) callsFor(card string) []call {
	b.callsMu.Lock()
	defer b.callsMu.Unlock()
	return slices.Clone(b.calls[card])
}
