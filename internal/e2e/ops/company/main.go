// Company is the simulated WeCom of deploy/test-systemd.sh. It prints the app's
// config section, and serves WeCom's API beside these orders from the script:
//
//	POST /check        WeCom's check of the callback URL
//	POST /race/{task}  everybody presses the card at once; answers with a tally
//	GET  /copies/{task}  how many copies can still be pressed
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"strings"

	"dibs/internal/wecomsim"
)

const people = 50

type tally struct {
	Won        int   `json:"won"`
	Lost       int   `json:"lost"`
	Failed     int   `json:"failed"`
	SlowestMS  int64 `json:"slowest_ms"`
	Violations int   `json:"violations"`
}

type company struct {
	sim      *wecomsim.Sim
	app      *wecomsim.App
	callback string
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8400", "the address to serve")
	callback := flag.String("callback", "http://127.0.0.1:8470/callback/ops", "the app's callback URL")
	flag.Parse()

	sim := wecomsim.New(wecomsim.Config{NoRateLimits: true})
	sim.AddUsers(wecomsim.Crowd(people)...)
	c := company{sim, sim.AddApp(wecomsim.AppConfig{}), *callback}
	c.app.SetCallbackURLs(c.callback)
	fmt.Printf("[apps.ops]\ncorp_id = %q\nagent_id = %d\nsecret = %q\ntoken = %q\naes_key = %q\napi_url = \"http://%s\"\n",
		sim.CorpID(), c.app.AgentID, c.app.Secret, c.app.Token, c.app.AESKey, *listen)

	mux := http.NewServeMux()
	mux.Handle("/cgi-bin/", sim)
	mux.HandleFunc("POST /check", c.check)
	mux.HandleFunc("POST /race/{task}", c.race)
	mux.HandleFunc("GET /copies/{task}", c.copies)
	log.Fatal(http.ListenAndServe(*listen, mux))
}

func (c company) check(w http.ResponseWriter, r *http.Request) {
	if err := c.app.CheckURL(r.Context(), c.callback); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
}

func (c company) copies(w http.ResponseWriter, r *http.Request) {
	live := 0
	for _, card := range c.app.Copies(r.PathValue("task")) {
		if card.Pressable() {
			live++
		}
	}
	fmt.Fprintln(w, live)
}

func (c company) race(w http.ResponseWriter, r *http.Request) {
	task := r.PathValue("task")
	presses, err := c.app.PrepareAll(task, wecomsim.IDs(wecomsim.Crowd(people)), "claim")
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	for i, press := range presses {
		presses[i] = press.Once() // so that only nginx can save a press
	}
	t := tally{}
	for _, reply := range wecomsim.Race(r.Context(), presses) {
		switch text := reply.Text(); {
		case strings.Contains(text, "抢单成功"):
			t.Won++
		case strings.Contains(text, "手慢了"):
			t.Lost++
		default:
			t.Failed++
			log.Printf("%s: status %d, %v", reply.User, reply.Status, reply.Err)
		}
		t.SlowestMS = max(t.SlowestMS, reply.Took.Milliseconds())
	}
	t.Violations = len(c.sim.Violations())
	_ = json.NewEncoder(w).Encode(t) // the script fails without it
}
