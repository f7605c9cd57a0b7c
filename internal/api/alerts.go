package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"dibs/internal/alert"
	"dibs/internal/card"
	"dibs/internal/view"
	"dibs/store"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"golang.org/x/sync/errgroup"
)

const (
	// maxEventBody is PagerDuty's limit. So much is read of a body that holds its own token.
	maxEventBody = 512 << 10
	// groupsAtOnce bounds the commands in flight for one array of events.
	groupsAtOnce = 64
)

func (s *Server) alertRoutes() {
	r := on("POST /v1/alerts/{name}", "post-alert", senders(), "Take a report of alerts, in the source's format")
	r.Description = "A report is always safe to repeat, with or without an Idempotency-Key. The body may be 8 MiB, and its unknown fields are ignored. " +
		`With format = "events" the answer is PagerDuty's: 202, or 400 for a bad event, and the token may be the body's routing_key.`
	r.token, r.MaxBodyBytes, r.SkipValidateBody = s.alertToken, MaxAlertBody, true
	handle(s, r, s.postAlert)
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
	if r.ContentLength < 0 || r.ContentLength > smallBody {
		if !s.strangers.enter() {
			return ""
		}
		defer s.strangers.leave()
	}
	head, _ := io.ReadAll(io.LimitReader(r.Body, maxEventBody)) // The handler meets any error again.
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(head), r.Body))
	return alert.RoutingKey(head)
}

type alertInput struct {
	Name string `path:"name" doc:"The NAME of a section [alerts.NAME]."`
	Keyed
	RawBody []byte `contentType:"application/json"`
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
	once, err := in.onceIfKeyed(ctx, "alert", in.Name, in.RawBody)
	if err != nil {
		return nil, err
	}
	var groups []alert.Group
	if err = checkSize(in.RawBody, alertSize); err == nil {
		groups, err = source.Read(in.RawBody, spareKey(once))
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

	out := &alertOutput{Status: http.StatusOK}
	if out.Body, err = s.reportAll(ctx, source, groups, once); events {
		out.Status, out.Body.Status, out.Body.Message, out.Body.DedupKey = http.StatusAccepted, "success", "Event processed", groups[0].Key
	}
	return out, err
}

// spareKey is the same for each repeat of a request that has an Idempotency-Key.
func spareKey(once store.Once) string {
	sum := sha256.Sum256([]byte(cmp.Or(once.Key, rand.Text())))
	return hex.EncodeToString(sum[:16])
}

// reportAll commits reports on different groups side by side, and those on one in
// order. The receipt is the first's.
func (s *Server) reportAll(ctx context.Context, source *alert.Source, groups []alert.Group, once store.Once) (receipt view.AlertReceipt, err error) {
	format, err := s.format(ctx)
	if err == nil && format < 2 && source.Format() != alert.Alertmanager {
		err = store.ErrFormat
	}
	if err != nil || len(groups) == 0 {
		return receipt, err
	}
	first, err := s.report(ctx, groups[0], once, format)
	if receipt.Created = first.Created; first.Card != nil {
		receipt.CardID, receipt.State = first.Card.Card.ID.String(), first.Card.Card.State
	}
	if err != nil {
		return receipt, err
	}
	byName := map[string][]alert.Group{}
	for _, g := range groups[1:] {
		byName[g.Name] = append(byName[g.Name], g)
	}
	var reporting errgroup.Group
	reporting.SetLimit(groupsAtOnce)
	for _, reports := range byName {
		reporting.Go(func() (err error) {
			for i := 0; i < len(reports) && err == nil; i++ {
				_, err = s.report(ctx, reports[i], store.Once{}, format)
			}
			return err
		})
	}
	return receipt, reporting.Wait()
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

func (s *Server) report(ctx context.Context, g alert.Group, once store.Once, format int) (reply store.Reply, err error) {
	c := callerOf(ctx)
	if format < 2 {
		command, err := g.CommandAtFormat1(c.name, time.Now())
		if err != nil {
			return reply, err
		}
		if command.Once = once; command.Create != nil {
			command.Create.MaxBacklog = c.setup.MaxBacklog
		}
		return s.write(ctx, command)
	}
	// Most reports repeat the last, and need no more than a read. This node's own
	// copy says whether one is worth trying.
	unchanged := func(tx *store.Tx) error {
		reply.Card = tx.Unchanged(g.Name, g.Digest)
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
	command.Once, command.MaxBacklog = once, c.setup.MaxBacklog
	return s.write(ctx, command)
}
