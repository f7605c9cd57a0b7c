package wecomsim

import (
	"context"
	"fmt"
	"time"
)

// system is the sender of the events that no person caused.
const system = "sys"

// Subscribe tells the app that a person has entered its range. Changing the
// directory or the range posts nothing by itself, since WeCom does not say
// which changes do.
func (a *App) Subscribe(ctx context.Context, user string) Reply {
	return a.notify(ctx, user, eventFields("subscribe"))
}

// Unsubscribe tells the app that a person has left its range.
func (a *App) Unsubscribe(ctx context.Context, user string) Reply {
	return a.notify(ctx, user, eventFields("unsubscribe"))
}

// WarnInactive tells the app when it will be disabled for disuse.
func (a *App) WarnInactive(ctx context.Context, at time.Time) Reply {
	return a.notify(ctx, system, eventFields("inactive_alert")+wrap("EffectTime", fmt.Sprint(at.Unix())))
}

// CloseInactive disables the app, and tells it so. It then gets no token, and
// one that it has is good only for agent/get.
func (a *App) CloseInactive(ctx context.Context) Reply {
	a.setClosed(true)
	return a.notify(ctx, system, eventFields("close_inactive_agent"))
}

// Reopen enables the app again, and tells it which administrator did.
func (a *App) Reopen(ctx context.Context, admin string) Reply {
	a.setClosed(false)
	return a.notify(ctx, admin, eventFields("reopen_inactive_agent"))
}

func (a *App) setClosed(closed bool) {
	a.sim.mu.Lock()
	defer a.sim.mu.Unlock()
	a.closed = closed
}

func eventFields(event string) string { return cdata("MsgType", "event") + cdata("Event", event) }
