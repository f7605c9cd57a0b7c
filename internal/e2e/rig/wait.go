package rig

import (
	"context"
	"fmt"
	"time"
)

// Pause lets time pass, and reports whether ctx outlasted it.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Poll calls check until it returns nil. When patience runs out, it returns
// the last error.
func Poll(ctx context.Context, patience time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if !Pause(ctx, pause) {
			return fmt.Errorf("gave up waiting: %w", err)
		}
	}
}
