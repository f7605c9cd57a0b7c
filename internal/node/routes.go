package node

import (
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func (n *Node) callbackRoutes() http.Handler {
	// This port faces the internet, and the reasons name inner addresses.
	mux := n.healthRoutes(false)
	return n.page.Before(n.webhook.Before(mux))
}

func (n *Node) apiRoutes() http.Handler {
	mux := n.healthRoutes(true)
	mux.Handle("GET /metrics", brief(promhttp.HandlerFor(n.registry, promhttp.HandlerOpts{
		MaxRequestsInFlight: 8,
		ErrorHandling:       promhttp.ContinueOnError,
		ErrorLog:            slog.NewLogLogger(n.log.Handler(), slog.LevelWarn),
	})))
	mux.Handle("/", n.api)
	return mux
}

func (n *Node) healthRoutes(explain bool) *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, check := range map[string]func() error{"GET /livez": n.alive, "GET /readyz": n.Ready} {
		mux.Handle(pattern, brief(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			switch err := check(); {
			case err == nil:
				fmt.Fprintln(w, "ok")
			case explain:
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
			default:
				http.Error(w, "not ok", http.StatusServiceUnavailable)
			}
		})))
	}
	return mux
}

// brief cuts off a slow client. The API's port cannot do so as a whole, since
// it carries streams and backups.
func brief(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control, deadline := http.NewResponseController(w), time.Now().Add(briefTimeout)
		_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
		handler.ServeHTTP(w, r)
	})
}
