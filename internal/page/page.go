// Package page is the personal page: an edge where people inside WeCom read their
// cards whole, and make their moves with a comment. It is plain HTML forms.
//
// It faces the internet. A visitor gets nothing without a session, and with one only
// what store.Tx.Part allows. Nothing about visitors is stored: sessions and forms are
// signed with keys that every node derives from its config. Whatever they ask for has
// bounds of its own, far below those of presses.
package page

import (
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/people"
	"dibs/internal/press"
	"dibs/internal/wecom"
	"dibs/store"
)

const (
	// Prefix begins the path of every page. The app's name follows it.
	Prefix = "/me/"
	// Format is the stored format that the page waits for.
	Format = 2

	// patience bounds a request, within the 10 seconds that the port gives it.
	patience = 8 * time.Second
)

// Settings holds the apps that have a page, by name.
type Settings struct {
	Apps map[string]App
	// Proofs holds the files that prove a trusted domain, by name.
	Proofs     map[string]string
	MaxBacklog int
}

// App is one app's page.
type App struct {
	// URL is the scheme and host by which people reach the callback port.
	URL      string
	OAuthURL string
	// Secrets sign sessions and forms: the first does, and all are accepted.
	Secrets []string
}

// CardURL is the address of a card's page.
func CardURL(pageURL string, c card.Card) string {
	return pageURL + Prefix + c.Spec.Channel.Name() + "/" + cardPath(c.ID)
}

func cardPath(id card.ID) string { return "cards/" + id.String() }

// Cluster is where the page reads and writes.
type Cluster interface {
	store.Log
	// Sync waits until Store has all that was committed before.
	Sync(ctx context.Context) error
	Store() *store.Store
}

// Options is what a Handler works with.
type Options struct {
	Cluster Cluster
	Presses *press.Path
	Apps    *wecom.Apps
	Logger  *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Handler serves every app's page.
type Handler struct {
	Options
	settings atomic.Pointer[Settings]
	routes   *http.ServeMux
	limits   *limits
	looks    map[face.Language]look
	requests *prometheus.CounterVec
	// warnings keeps visitors from filling the log.
	warnings *rate.Limiter
}

// New returns a handler for the apps in settings.
func New(settings Settings, options Options) *Handler {
	h := &Handler{
		Options: options, routes: http.NewServeMux(), limits: newLimits(), looks: newLooks(), warnings: rate.NewLimiter(rate.Every(10*time.Second), 10),
		requests: promauto.With(options.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "dibs_page_requests_total", Help: "Requests to the personal page, by HTTP status.",
		}, []string{"app", "status"}),
	}
	h.Reload(settings)
	for pattern, serve := range map[string]func(*visit) error{
		"GET /me/{app}/{$}":          signedIn((*visit).home),
		"GET /me/{app}/lists/{list}": signedIn((*visit).list),
		"GET /me/{app}/cards/{id}":   signedIn((*visit).card),
		"POST /me/{app}/cards/{id}":  signedIn((*visit).move),
		"POST /me/{app}/cover":       signedIn((*visit).askForCover),
		"GET /me/{app}/back/{to...}": (*visit).finishSignIn,
	} {
		h.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { h.serve(w, r, serve) })
	}
	return h
}

// Reload changes the settings.
func (h *Handler) Reload(settings Settings) { h.settings.Store(&settings) }

// Before takes the requests under Prefix and those for a proof, and leaves the rest to next.
func (h *Handler) Before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proof, isProof := h.settings.Load().Proofs[strings.TrimPrefix(r.URL.Path, "/")]
		if !isProof && !strings.HasPrefix(r.URL.Path, Prefix) {
			next.ServeHTTP(w, r)
			return
		}
		// An idle browser would hold one of the connections that presses need.
		w.Header().Set("Connection", "close")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if isProof {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, _ = w.Write([]byte(proof)) // WeCom reports a failed check itself.
		} else {
			h.routes.ServeHTTP(w, r)
		}
	})
}

// visit is one request.
type visit struct {
	*Handler
	App
	w       http.ResponseWriter
	r       *http.Request
	ctx     context.Context
	channel card.Destination
	client  *wecom.Client
	painter face.Painter
	namer   people.Namer
	// base is the path of the app's page, with a slash at the end.
	base string
	user string // once signed in
	// posted is set once a form has proved to be the user's own.
	posted *form
	status int
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request, serve func(*visit) error) {
	name := r.PathValue("app")
	app, on := h.settings.Load().Apps[name]
	client, known := h.Apps.Client(name)
	if !on || !known {
		http.NotFound(w, r)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	v := &visit{Handler: h, App: app, w: w, r: r, ctx: ctx, channel: card.App.Named(name), client: client, painter: h.Presses.Painter(), base: Prefix + name + "/"}
	v.namer = people.Names{Store: h.Cluster.Store(), Apps: h.Apps}.For(v.channel, "")
	v.setHeaders()

	var err error = notYet
	if h.Cluster.Store().Format() >= Format {
		err = serve(v)
	}
	if err != nil {
		v.fail(err)
	}
	h.requests.WithLabelValues(name, strconv.Itoa(v.status)).Inc()
}

// read looks at the cluster's present state, for a user who is still a member.
func (v *visit) read(look func(*store.Tx) error) error {
	ctx, cancel := context.WithTimeout(v.ctx, press.Patience)
	defer cancel()
	if err := v.Cluster.Sync(ctx); err != nil {
		return err
	}
	leave, err := v.limits.reading.await(v.ctx)
	if err != nil {
		return err
	}
	defer leave()
	return v.Cluster.Store().View(func(tx *store.Tx) error {
		if d := tx.Directory(v.channel); d.Read() && d.Inactive(v.user) {
			return notMember
		}
		return look(tx)
	})
}

func (v *visit) names(tx *store.Tx) func(user string) string {
	return func(user string) string { return v.namer.NameIn(tx, user) }
}

func (v *visit) say(chinese, english string) string {
	return words{chinese, english}.in(v.painter.Language)
}

// redirect leaves the address as it is. http.Redirect would clean it, which can make another host of a path.
func (v *visit) redirect(status int, address string) error {
	v.w.Header().Set("Location", address)
	v.status = status
	v.w.WriteHeader(status)
	return nil
}
