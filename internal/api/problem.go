package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"dibs/cluster"
	"dibs/internal/card"
	"dibs/internal/people"
	"dibs/internal/view"
	"dibs/store"
	"dibs/store/kv"
)

// Values of Retry-After, in seconds.
const (
	retrySoon  = 1
	retryLater = 30
)

// errorsShown bounds the answer to a body with a mistake in every element.
const errorsShown = 20

// problem turns any error of a handler into an answer.
func (s *Server) problem(ctx context.Context, operation *huma.Operation, err error) error {
	if field, ok := errors.AsType[*card.FieldError](err); ok {
		return invalid(strings.TrimSuffix("body."+field.Field, "."), field.Problem)
	}
	if errors.Is(err, store.ErrFormat) {
		return huma.Error409Conflict(store.ErrFormat.Error() + "; once every node is upgraded, run `dibs member raise-format`")
	}
	if refusal, ok := errors.AsType[*cluster.RefusedError](err); ok {
		return huma.Error409Conflict(refusal.Reason)
	}
	if _, ok := errors.AsType[huma.StatusError](err); ok {
		return err
	}
	switch {
	case errors.Is(err, people.ErrUnavailable):
		return unavailable(retryLater, err.Error())
	case errors.Is(err, cluster.ErrBadBackup):
		return huma.Error400BadRequest(err.Error() + "; nothing was changed")
	case errors.Is(err, kv.ErrDamaged):
		return unavailable(retrySoon, "this node has found its data damaged, and is stopping; ask another")
	case errors.Is(err, cluster.ErrUnavailable), errors.Is(err, context.DeadlineExceeded), ctx.Err() != nil, s.isDraining():
		return unavailable(retrySoon, cluster.ErrUnavailable.Error()+afterOutage(operation.Method)+", and see `dibs status`")
	}
	s.log.Error("an API request failed", "operation", operation.OperationID, "error", err)
	return huma.Error500InternalServerError(err.Error())
}

func afterOutage(method string) string {
	const unknown = ", so the change may or may not have been made; repeat the request"
	switch method {
	case http.MethodGet:
		return "; try again"
	case http.MethodPost, http.MethodPatch:
		return unknown + " with the same Idempotency-Key"
	}
	return unknown
}

// invalid names the part of a request that is wrong, such as "query.wait".
func invalid(location, message string) error {
	return huma.Error422UnprocessableEntity("", &huma.ErrorDetail{Location: location, Message: message})
}

func unavailable(retryAfter int, message string) error {
	return huma.ErrorWithHeaders(huma.Error503ServiceUnavailable(message), http.Header{"Retry-After": {strconv.Itoa(retryAfter)}})
}

func refused(r *store.Refusal) error {
	field, message := view.Refusal(r)
	if field != "" || r.Kind == store.Unfit {
		return invalid("body."+cmp.Or(field, "to"), message)
	}
	switch r.Kind {
	case store.NotFound:
		return huma.Error404NotFound(message)
	case store.KeyReused:
		return invalid("header.Idempotency-Key", message)
	case store.Busy:
		return unavailable(retryLater, message)
	default:
		return huma.Error409Conflict(message)
	}
}

// explain makes a problem's detail name the fields, since many clients show
// nothing else, and keeps the request's own text from being echoed.
func explain(_ huma.Context, _ string, v any) (any, error) {
	problem, ok := v.(*huma.ErrorModel)
	if ok && problem.Status == http.StatusRequestEntityTooLarge {
		problem.Detail = fmt.Sprintf("the body is over the limit: %d MiB, or for an alert %d MiB (set max_alerts in its sender)", MaxBody>>20, MaxAlertBody>>20)
	}
	if !ok || len(problem.Errors) == 0 {
		return v, nil
	}
	problem.Errors = problem.Errors[:min(len(problem.Errors), errorsShown)]
	parts := make([]string, len(problem.Errors))
	for i, e := range problem.Errors {
		e.Value = nil
		if e.Message == "unexpected property" {
			e.Message = "is not a known field; /openapi.json lists them"
		}
		if field, ok := strings.CutPrefix(e.Message, "expected required property "); ok {
			e.Location, e.Message = e.Location+"."+strings.TrimSuffix(field, " to be present"), "is required"
		}
		parts[i] = e.Message
		if _, field, ok := strings.Cut(e.Location, "."); ok {
			parts[i] = fmt.Sprintf("%s: %s", field, e.Message)
		}
	}
	problem.Detail = strings.Join(parts, ". ")
	return problem, nil
}

// writeProblem answers outside a handler, with an error of huma's. It returns
// the status.
func writeProblem(w http.ResponseWriter, err error) int {
	if with, ok := err.(huma.HeadersError); ok { //nolint:errorlint // headers are always the outermost layer
		for name, values := range with.GetHeaders() {
			w.Header()[name] = values
		}
	}
	problem, _ := errors.AsType[*huma.ErrorModel](err)
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(problem.Status)
	_ = encodeJSON(w, problem) // fails only if the client has gone
	return problem.Status
}
