package node

import (
	"context"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

// notify tells systemd of a change of state. Outside systemd it does nothing.
func (n *Node) notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		n.log.Warn("cannot notify systemd", "error", err)
	}
}

// feedWatchdog runs while the node is alive. It does not ask for a leader:
// restarting the one node that is left would mend nothing.
func (n *Node) feedWatchdog(ctx context.Context) {
	limit, err := daemon.SdWatchdogEnabled(false)
	if err != nil {
		n.log.Warn("cannot read systemd's watchdog setting", "error", err)
	}
	if limit == 0 {
		return
	}
	every(ctx, limit/3, func() {
		if n.alive() == nil {
			n.notify(daemon.SdNotifyWatchdog)
		}
	})
}

// every calls fn once a period until ctx ends.
func every(ctx context.Context, period time.Duration, fn func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			fn()
		}
	}
}
