package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"dibs/internal/card"
)

func serve(t *testing.T, handler http.HandlerFunc) []string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return []string{server.Listener.Addr().String()}
}

func TestClosedLoop_RefusalIsAnError(t *testing.T) {
	loop := newClosedLoop(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no leader", http.StatusServiceUnavailable)
	}), 2)
	defer loop.close()
	err := checkAllSay(loop.drive(t.Context(), pressesOn(newCards(1), 5, card.MoveClaim)), saysWon)
	if err == nil || !strings.Contains(err.Error(), "no leader") {
		t.Errorf("got %v, want the refusal", err)
	}
}

func TestOpenLoop_PressesOnThroughAStall(t *testing.T) {
	const count = 20
	var arrived atomic.Int32
	all := make(chan struct{})
	targets := serve(t, func(http.ResponseWriter, *http.Request) {
		if arrived.Add(1) == count {
			close(all)
		}
		select {
		case <-all:
		case <-t.Context().Done():
		}
	})
	replies := openLoop{targets: targets, rate: 1000}.drive(t.Context(), pressesOn(newCards(1), count, card.MoveClaim))
	if len(replies) != count {
		t.Fatalf("got %d replies, want %d", len(replies), count)
	}
	for _, r := range replies {
		if r.err != nil {
			t.Error(r.err)
		}
	}
}
