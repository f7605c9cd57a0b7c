package webhook

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"dibs/internal/press"
	"dibs/internal/wecom"
)

func (h *Handler) answerAppEvent(w http.ResponseWriter, a *app, e wecom.AppEvent, arrived time.Time) {
	if err := h.note(a, e, arrived); err != nil {
		h.outcomes.refuse(w, a.name, undecided, err)
		return
	}
	h.outcomes.count(a.name, noted)
}

// noteAside leaves the answer to the app's old handler, and does not delay it.
func (h *Handler) noteAside(a *app, e wecom.AppEvent, arrived time.Time) {
	h.inFlight.Add(1)
	h.noting.RLock()
	go func() {
		defer h.noting.RUnlock()
		defer h.inFlight.Add(-1)
		if err := h.note(a, e, arrived); err != nil && h.outcomes.refusals[undecided].logs.Allow() {
			h.outcomes.log.Warn("passed an event on to forward_url alone", "app", a.name, "error", err)
		}
	}()
}

// note goes on whether or not WeCom stays for the answer.
func (h *Handler) note(a *app, e wecom.AppEvent, arrived time.Time) error {
	ctx, cancel := context.WithDeadline(context.Background(), arrived.Add(press.Patience))
	defer cancel()
	if err := h.onAppEvent(ctx, a.name, e); err != nil {
		return fmt.Errorf("record the event %s: %w", e.Kind, err)
	}
	return nil
}
