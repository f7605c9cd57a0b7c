// Baseline is a gateway of the kind that dibs replaces: it opens a press, asks a
// store who was first, and seals the answer. The cipher, the XML and the face are
// dibs's own, so only the deciding differs.
//
// It is a module of its own, to keep the stores' clients out of the product.
//
//	baseline LISTEN null|redis|durable-redis|etcd [STORE_ADDRESS ...]
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"time"

	"dibs/internal/bench/fixture"
	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/wecom"
)

const (
	// These are the same as in dibs.
	patience  = 3800 * time.Millisecond
	maxBody   = 128 << 10
	heapFloor = 24 << 20
)

// decider records user as the winner of a task that has none, and returns the winner.
type decider func(ctx context.Context, task, user string) (winner string, err error)

func main() {
	log.Fatal(run(os.Args[1:]))
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("usage: baseline LISTEN null|redis|durable-redis|etcd [STORE_ADDRESS ...]")
	}
	decide, err := newDecider(args[1], args[2:])
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(make([]byte, heapFloor))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	mux.Handle("POST "+fixture.CallbackPath, &gateway{cipher: fixture.Cipher(), spec: fixture.Ticket(), decide: decide})
	return (&http.Server{Addr: args[0], Handler: mux, ReadHeaderTimeout: 5 * time.Second}).ListenAndServe()
}

func newDecider(kind string, addresses []string) (decider, error) {
	switch {
	case kind == "null":
		return func(_ context.Context, _, user string) (string, error) { return user, nil }, nil
	case len(addresses) == 0:
		return nil, fmt.Errorf("%s needs the address of its store", kind)
	case kind == "redis":
		return plainRedis(addresses[0])
	case kind == "durable-redis":
		return durableRedis(addresses[0])
	case kind == "etcd":
		return etcd(addresses)
	}
	return nil, fmt.Errorf("unknown store %q", kind)
}

// gateway knows its one kind of card by heart, so it never has to read one.
type gateway struct {
	cipher *wecom.Cipher
	spec   card.Spec
	decide decider
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	press, err := g.open(w, r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	winner, err := g.decide(ctx, press.TaskID, press.User)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	sealed := g.answer(press.User, winner)
	w.Header().Set("Content-Type", "application/xml; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(sealed)))
	_, _ = w.Write(sealed) // the driver reports a lost answer
}

func (g *gateway) open(w http.ResponseWriter, r *http.Request) (wecom.Press, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), maxBody)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxBody)); err != nil {
		return wecom.Press{}, err
	}
	ciphertext, err := wecom.Ciphertext(body.Bytes())
	if err != nil {
		return wecom.Press{}, err
	}
	query := r.URL.Query()
	signature := wecom.Signature{Digest: query.Get("msg_signature"), Timestamp: query.Get("timestamp"), Nonce: query.Get("nonce")}
	message, err := g.cipher.Open(signature, ciphertext)
	if err != nil {
		return wecom.Press{}, err
	}
	callback, err := wecom.ParseCallback(message)
	return callback.Press, err
}

func (g *gateway) answer(user, winner string) []byte {
	now, verdict := time.Now(), card.VerdictTooLate
	if user == winner {
		verdict = card.VerdictWon
	}
	c := card.New(card.ID{}, &g.spec, card.At(now))
	c.State, c.Outcome, c.Winners, c.DecidedAt = card.Processing, card.Claimed, []string{winner}, card.At(now)
	return g.cipher.Reply(user, face.Painter{}.Reply(c, verdict, func(id string) string { return id }), now)
}
