package demo

import (
	"fmt"
	"net/http"
	"strings"

	"dibs/internal/view"
	"dibs/internal/wecomsim/playground"
)

// curlRoutes lets curl do what the playground does. Requests are forms and
// answers are plain text.
//
//	POST /sim/press        user, and optionally card, button, and select=QUESTION:OPTION
//	GET  /sim/card         user, and optionally card and until
//	GET  /sim/copies       card, and optionally until
//	GET  /sim/erp          optionally card and until
//	GET  /sim/silences     optionally until
//	POST /sim/foreign      optionally to, title and task_id
//	POST /sim/kill-leader
//	POST /sim/start-nodes
//
// With no card it is the user's newest from the app, and with no button the
// first. With until, a read waits for that text.
func (d *demo) curlRoutes() http.Handler {
	mux := http.NewServeMux()
	for pattern, do := range map[string]func(*http.Request) (string, error){
		"POST /sim/press":   d.press,
		"GET /sim/card":     d.look,
		"GET /sim/copies":   d.copies,
		"POST /sim/foreign": d.sendForeign,
		"GET /sim/erp": func(r *http.Request) (string, error) {
			return readUntil(r, func(want string) (string, bool, error) {
				calls := strings.Join(d.erp.heard(r.FormValue("card")), "\n")
				return calls, strings.Contains(calls, want), nil
			})
		},
		"GET /sim/silences": func(r *http.Request) (string, error) {
			return readUntil(r, func(want string) (string, bool, error) {
				silences := strings.Join(view.Map(d.alertmanager.made(), silence.String), "\n")
				return silences, strings.Contains(silences, want), nil
			})
		},
		"POST /sim/kill-leader": func(r *http.Request) (string, error) {
			name, err := d.nodes.killLeader(r.Context())
			return "killed " + name, err
		},
		"POST /sim/start-nodes": func(r *http.Request) (string, error) {
			return "all three nodes are running", d.nodes.start(r.Context())
		},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
			text, err := "", r.ParseForm()
			if err == nil {
				text, err = do(r)
			}
			if err != nil {
				http.Error(w, err.Error(), http.StatusUnprocessableEntity)
				return
			}
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			fmt.Fprintln(w, strings.TrimSpace(text))
		})
	}
	return http.NewCrossOriginProtection().Handler(mux)
}

// readUntil reads once or, if the request has until, again and again until read
// has found that text.
func readUntil(r *http.Request, read func(want string) (text string, found bool, err error)) (text string, err error) {
	want := r.FormValue("until")
	done := playground.Poll(r.Context(), deliveryWait, func() (found bool) {
		text, found, err = read(want)
		return found || err != nil || want == ""
	})
	if !done {
		return "", fmt.Errorf("waited %v for %q, but there is only:\n%s", deliveryWait, want, text)
	}
	return text, err
}
