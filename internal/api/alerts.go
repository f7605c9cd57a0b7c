package api

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"dibs/internal/view"
)

func (s *Server) alertRoutes() {
	r := on("POST /v1/alerts/{name}", "post-alert", senders(), "Take a webhook of Alertmanager or Grafana")
	r.Description = "Each firing episode of a group makes one card. A report is always safe to repeat, with or without an Idempotency-Key. " +
		"The body may be 8 MiB, and its unknown fields are ignored."
	r.basic, r.MaxBodyBytes, r.SkipValidateBody = true, MaxAlertBody, true
	handle(s, r, s.postAlert)
}

type alertInput struct {
	Name string `path:"name" doc:"The NAME of a section [alerts.NAME]."`
	Keyed
	RawBody []byte `contentType:"application/json"`
}

func (s *Server) postAlert(ctx context.Context, in *alertInput) (*body[view.AlertReceipt], error) {
	c := callerOf(ctx)
	source := c.setup.sources[in.Name]
	if source == nil {
		return nil, huma.Error404NotFound(fmt.Sprintf("%.64q is not a section [alerts.NAME] of the config", in.Name))
	}
	if !slices.Contains(c.usableAlerts(), in.Name) {
		return nil, c.outOfScope("alerts", in.Name)
	}
	command, err := source.Read(in.RawBody, time.Now())
	if err != nil {
		return nil, err
	}
	if command.Once, err = in.onceIfKeyed(ctx, "alert", in.Name, in.RawBody); err != nil {
		return nil, err
	}
	if create := command.Create; create != nil {
		create.Spec.Client, create.MaxBacklog = c.name, c.setup.MaxBacklog
	}
	reply, err := s.write(ctx, command)
	receipt := view.AlertReceipt{Created: reply.Created}
	if reply.Card != nil {
		receipt.CardID, receipt.State = reply.Card.Card.ID.String(), reply.Card.Card.State
	}
	return answer(receipt, err)
}
