package api

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
)

// access is the roles that may use a route, besides admin.
type access struct {
	send, read bool
	// whole shuts out a client with a scope, since the route reaches past any.
	whole bool
}

func anyone() access  { return access{send: true, read: true} }
func senders() access { return access{send: true} }
func readers() access { return access{read: true} }
func admins() access  { return access{} }
func owners() access  { return access{whole: true} }

func (a access) roles() []string {
	var roles []string
	if a.send {
		roles = append(roles, string(RoleSend))
	}
	if a.read {
		roles = append(roles, string(RoleRead))
	}
	return append(roles, string(RoleAdmin))
}

// route is an operation, with who may use it and how many may at once.
type route struct {
	huma.Operation
	access access
	// token, if set, finds the token in more places than a bearer header.
	token func(*http.Request) string
	// gate picks the bound for a request that may last. Nil is the common bound.
	gate func(*http.Request) *gate
}

// on describes the route for a pattern such as "GET /v1/cards".
func on(pattern, id string, who access, summary string) route {
	method, path, _ := strings.Cut(pattern, " ")
	return route{access: who, Operation: huma.Operation{
		Method: method, Path: path, OperationID: id, Summary: summary,
		MaxBodyBytes: MaxBody, BodyReadTimeout: stallTimeout,
	}}
}

// body is an answer that is only JSON.
type body[T any] struct{ Body T }

func answer[T any](value T, err error) (*body[T], error) { return &body[T]{value}, err }

// handle serves a route.
func handle[In, Out any](s *Server, r route, handler func(context.Context, *In) (*Out, error)) {
	who := strings.Join(r.access.roles(), ", ")
	if r.access.whole {
		who += ", with no scope"
	}
	r.Description = strings.TrimSpace(r.Description + "\n\nRoles: " + who + ".")
	r.Security = []map[string][]string{{"bearer": {}}}
	if r.token != nil {
		r.Security = append(r.Security, map[string][]string{"basic": {}})
	} else {
		r.token = bearerToken
	}
	r.Middlewares = huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		status := s.admit(r, ctx, next)
		s.answered.WithLabelValues(r.OperationID, strconv.Itoa(status)).Inc()
	}}
	huma.Register(s.api, r.Operation, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handler(ctx, in)
		if err != nil {
			return nil, s.problem(ctx, &r.Operation, err)
		}
		return out, nil
	})
}

// admit runs before a body is read, so a stranger costs no memory and takes no
// place at a gate. It returns the status of the answer.
func (s *Server) admit(r route, ctx huma.Context, next func(huma.Context)) int {
	request, w := humago.Unwrap(ctx)
	c, known := s.setup.Load().identify(r.token(request))
	if !known {
		w.Header().Set("WWW-Authenticate", `Bearer realm="dibs"`)
		return writeProblem(w, huma.Error401Unauthorized(
			`the token is missing or unknown; send "Authorization: Bearer TOKEN" with admin.token, or the token of a [clients.NAME] section`))
	}
	if roles := r.access.roles(); !slices.Contains(roles, string(c.Role)) {
		return writeProblem(w, huma.Error403Forbidden(
			fmt.Sprintf("client %s has the role %s, and this needs %s", c.name, c.Role, strings.Join(roles, " or "))))
	}
	if r.access.whole && !c.unscoped() {
		return writeProblem(w, huma.Error403Forbidden(
			fmt.Sprintf("client %s has a scope, and this acts on the whole cluster; use admin.token", c.name)))
	}
	g := s.requests
	if r.gate != nil {
		g = r.gate(request)
	}
	if !g.enter() {
		return writeProblem(w, unavailable(retrySoon, fmt.Sprintf("this node is serving its limit of %d %s; try again, or try another node", cap(g.places), g.what)))
	}
	defer g.leave()
	if g != s.transfers {
		done, ok := s.awaitRoom(request, r.MaxBodyBytes)
		if !ok {
			return writeProblem(w, unavailable(retrySoon, "this node is reading its limit of large bodies; try again, or try another node"))
		}
		defer done()
	}
	ctx = huma.WithValue(ctx, callerKey{}, c)
	next(ctx)
	return ctx.Status()
}

// gate bounds one kind of request in flight. Nobody queues at it.
type gate struct {
	what   string
	places chan struct{}
}

func newGate(what string, limit int) *gate { return &gate{what, make(chan struct{}, limit)} }

func (g *gate) enter() bool {
	select {
	case g.places <- struct{}{}:
		return true
	default:
		return false
	}
}

func (g *gate) leave() { <-g.places }
