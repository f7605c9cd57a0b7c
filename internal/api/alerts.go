package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/sync/errgroup"

	"dibs/internal/alert"
	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
)

// groupsAtOnce bounds the commands in flight for one array of events.
const groupsAtOnce = 64

func (s *Server) alertRoutes() {
	r := on("POST /v1/alerts/{name}", "post-alert", senders(), "Take a report of alerts, in the source's format")
	r.Description = "A report is always safe to repeat, with or without an Idempotency-Key. The body may be 8 MiB, and its unknown fields are ignored. " +
		`With format = "events" the answer is PagerDuty's: 202, or 400 for a bad event, and the token may be the body's routing_key.`
	r.token, r.MaxBodyBytes = s.alertToken, MaxAlertBody
	handle(s, r, s.postAlert)
	// Only now, or huma would read the body.
	s.api.OpenAPI().Paths[r.Path].Post.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{
		"application/json": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}},
	}}
}

// alertToken takes a token in any of the ways that senders of alerts have.
func (s *Server) alertToken(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	source := s.setup.Load().sources[r.PathValue("name")]
	if token := bearerToken(r); token != "" || source == nil || source.Format() != alert.Events {
		return token
	}
	if token := alert.RoutingKey(peek(r, smallBody)); token != "" || r.ContentLength >= 0 && r.ContentLength <= smallBody {
		return token
	}
	// A stranger may cost more only in turn. It waits for that, since a 401 would be final.
	select {
	case s.strangers.places <- struct{}{}:
		context.AfterFunc(r.Context(), s.strangers.leave)
		return alert.RoutingKey(peek(r, alert.MaxEventBytes))
	case <-time.After(patience):
		panic(http.ErrAbortHandler)
	}
}

type alertInput struct {
	Name string `path:"name" doc:"The NAME of a section [alerts.NAME]."`
	Keyed
	request *http.Request
}

// Resolve lets the handler read the body itself, into one buffer of its size.
func (in *alertInput) Resolve(ctx huma.Context) []error {
	in.request, _ = humago.Unwrap(ctx)
	return nil
}

// once is onceIfKeyed for the parts "alert", the source and the body, but makes no copy of that.
func (in *alertInput) once(ctx context.Context, body []byte) (store.Once, error) {
	once, err := in.onceIfKeyed(ctx)
	if once.Key != "" {
		digest := sha256.New()
		fmt.Fprintf(digest, `["alert",%q,"`, in.Name)
		encoded := base64.NewEncoder(base64.StdEncoding, digest)
		_, _ = encoded.Write(body) // A digest takes anything.
		_ = encoded.Close()
		fmt.Fprintln(digest, `"]`)
		once.Fingerprint = digest.Sum(nil)
	}
	return once, err
}

type alertOutput struct {
	Status int
	Body   view.AlertReceipt
}

// invalidEvent is PagerDuty's answer to a bad event.
type invalidEvent struct {
	Status  string   `json:"status"`
	Message string   `json:"message"`
	Errors  []string `json:"errors"`
}

func (e *invalidEvent) Error() string  { return e.Message }
func (e *invalidEvent) GetStatus() int { return http.StatusBadRequest }

func (s *Server) postAlert(ctx context.Context, in *alertInput) (*alertOutput, error) {
	c := callerOf(ctx)
	source := c.setup.sources[in.Name]
	if source == nil {
		return nil, huma.Error404NotFound(fmt.Sprintf("%.64q is not a section [alerts.NAME] of the config", in.Name))
	}
	if !slices.Contains(c.usableAlerts(), in.Name) {
		return nil, c.outOfScope("alerts", in.Name)
	}
	body, err := readBody(in.request, MaxAlertBody)
	if err != nil {
		return nil, err
	}
	once, err := in.once(ctx, body)
	if err != nil {
		return nil, err
	}
	var groups []alert.Group
	if err = checkSize(body, alertSize); err == nil {
		groups, err = source.Read(body, spareKey(once))
	}
	events := source.Format() == alert.Events
	if mistake, ok := errors.AsType[*card.FieldError](err); ok && events {
		return nil, &invalidEvent{"invalid event", "Event object is invalid", []string{strings.TrimPrefix(mistake.Error(), ": ")}}
	} else if err != nil {
		return nil, err
	}
	if err := s.checkSource(ctx, in.Name); err != nil {
		return nil, err
	}

	// A sender that tires of waiting may not come again.
	ctx = context.WithoutCancel(ctx)
	out := &alertOutput{Status: http.StatusOK}
	if !events {
		out.Body, err = s.reportAll(ctx, source, groups, once)
		return out, err
	}
	key := groups[0].Key
	out.Body, err = s.reportAll(ctx, source, groups, once)
	out.Status, out.Body.Status, out.Body.Message, out.Body.DedupKey = http.StatusAccepted, "success", "Event processed", key
	return out, err
}

// spareKey is the same for each repeat of a request that has an Idempotency-Key.
func spareKey(once store.Once) string {
	sum := sha256.Sum256([]byte(cmp.Or(once.Key, rand.Text())))
	return hex.EncodeToString(sum[:16])
}

// reportAll commits reports on different groups side by side, and those on one in
// order. One that is refused stops no other. The receipt is the first's.
func (s *Server) reportAll(ctx context.Context, source *alert.Source, groups []alert.Group, once store.Once) (receipt view.AlertReceipt, err error) {
	format, err := s.format(ctx)
	if err == nil && format < 2 && source.Format() != alert.Alertmanager {
		err = store.ErrFormat
	}
	if err != nil {
		return receipt, err
	}
	maxBacklog := callerOf(ctx).setup.MaxBacklog
	if source.Format() == alert.Nightingale {
		maxBacklog *= 2 // It never repeats what got 503, so other cards must not use up its room.
	}
	byName := map[string][]int{}
	for i, g := range groups {
		byName[g.Name] = append(byName[g.Name], i)
	}
	refusals := make([]error, len(groups))
	reporting, ctx := errgroup.WithContext(ctx)
	reporting.SetLimit(groupsAtOnce)
	for _, places := range byName {
		reporting.Go(func() error {
			for _, i := range places {
				var key store.Once
				if i == 0 {
					key = once
				}
				g := groups[i]
				groups[i] = alert.Group{} // So that the body can be freed before the commit.
				reply, err := s.report(ctx, g, key, format, maxBacklog)
				if err != nil && reply.Refusal == nil {
					return err // Without a majority, each of the others would wait in turn.
				}
				if refusals[i] = err; i == 0 && reply.Card != nil {
					receipt = view.AlertReceipt{CardID: reply.Card.Card.ID.String(), State: reply.Card.Card.State, Created: reply.Created}
				}
			}
			return nil
		})
	}
	err = reporting.Wait()
	return receipt, cmp.Or(err, cmp.Or(refusals...))
}

// format is the cluster's, and not that of a store which lags behind the raise.
func (s *Server) format(ctx context.Context) (format int, err error) {
	if format = s.cluster.Store().Format(); format < store.Format {
		err = s.read(ctx, func(tx *store.Tx) error {
			format = tx.Format()
			return nil
		})
	}
	return format, err
}

func (s *Server) report(ctx context.Context, g alert.Group, once store.Once, format, maxBacklog int) (reply store.Reply, err error) {
	if err := ctx.Err(); err != nil {
		return reply, err
	}
	c := callerOf(ctx)
	if format < 2 {
		command, err := g.CommandAtFormat1(c.name, time.Now())
		if err != nil {
			return reply, err
		}
		if command.Once = once; command.Create != nil {
			command.Create.MaxBacklog = maxBacklog
		}
		return s.write(ctx, command)
	}
	// Most reports repeat the last, and need no more than a read. This node's own
	// copy says whether one is worth trying.
	unchanged := func(tx *store.Tx) error {
		reply.Card = tx.Unchanged(g.Name, g.Digest, now())
		return nil
	}
	if once.Key == "" && s.cluster.Store().View(unchanged) == nil && reply.Card != nil {
		if err := s.read(ctx, unchanged); err != nil || reply.Card != nil {
			return reply, err
		}
	}
	command, err := g.Command(c.name)
	if err != nil {
		return reply, err
	}
	if look := command.Report.Look; look != nil {
		s.learnTags(ctx, look.Spec.Channel, look.Tags())
	}
	command.Once, command.MaxBacklog = once, maxBacklog
	reply, err = s.write(ctx, command)
	command.Once = store.Once{}
	for rest := reply; err == nil && rest.More; {
		rest, err = s.write(ctx, command)
	}
	return reply, err
}
