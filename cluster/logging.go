package cluster

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// repeatInterval is how often one warning may be logged.
const repeatInterval = time.Minute

// quietHandler lets each message through once per repeatInterval. Whatever is
// retried while a peer is down would otherwise fill the journal.
type quietHandler struct {
	slog.Handler
	seen *sync.Map // message → when it was last logged; messages are constants
}

func withoutRepeats(log *slog.Logger) *slog.Logger {
	return slog.New(quietHandler{log.Handler(), new(sync.Map)})
}

func (h quietHandler) Handle(ctx context.Context, record slog.Record) error {
	if last, ok := h.seen.Load(record.Message); ok && record.Time.Sub(last.(time.Time)) < repeatInterval {
		return nil
	}
	h.seen.Store(record.Message, record.Time)
	return h.Handler.Handle(ctx, record)
}

// raftLogger sends raft's log to slog.
func raftLogger(log *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(raftSink{log: log, quiet: withoutRepeats(log)})
	return logger
}

type raftSink struct{ log, quiet *slog.Logger }

// Accept keeps raft's errors as warnings and the rest as debug lines. Raft warns
// of much that is routine, and this package reports elections, absent members
// and snapshots in an operator's words.
func (s raftSink) Accept(_ string, level hclog.Level, message string, args ...any) {
	log, as := s.log, slog.LevelDebug
	if level >= hclog.Error && !routine(message) && !slices.Contains(args, any(raft.ErrNothingNewToSnapshot)) {
		log, as = s.quiet, slog.LevelWarn
	}
	if !log.Enabled(context.Background(), as) {
		return
	}
	attrs := make([]slog.Attr, 0, len(args)/2)
	for i := 0; i+1 < len(args); i += 2 {
		value := args[i+1]
		if f, ok := value.(hclog.Format); ok {
			value = fmt.Sprintf(fmt.Sprint(f[0]), f[1:]...)
		}
		attrs = append(attrs, slog.String(fmt.Sprint(args[i]), fmt.Sprint(value)))
	}
	log.LogAttrs(context.Background(), as, "raft: "+message, attrs...)
}

// routine reports the errors that raft logs whenever a node stops or lags.
func routine(message string) bool {
	switch message {
	case "failed to heartbeat to", "failed to appendEntries to", "failed to get log",
		"failed to decode incoming command", "failed to flush response", "failed to accept connection",
		"peer has newer term, stopping replication":
		return true
	}
	return false
}
