package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progress reads a long stream, shows how far it has got, and stops when its
// context ends.
type progress struct {
	ctx    context.Context
	from   io.Reader
	bar    *progressbar.ProgressBar
	onRead func()
}

// progress draws only on a terminal, so that cron has nothing to mail. A size
// of -1 is unknown.
func (e *env) progress(ctx context.Context, doing string, from io.Reader, size int64) *progress {
	return &progress{ctx: ctx, from: from, onRead: func() {}, bar: progressbar.NewOptions64(size,
		progressbar.OptionSetWriter(e.stderr),
		progressbar.OptionSetVisibility(isTerminal(e.stderr)),
		progressbar.OptionSetDescription(doing),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetSpinnerChangeInterval(0), // no goroutine of its own
		progressbar.OptionClearOnFinish(),
	)}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// fileProgress reads f from its start.
func (e *env) fileProgress(ctx context.Context, doing string, f *os.File) (*progress, error) {
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, fmt.Errorf("%s is a folder; name one of the backups in it", f.Name())
	case info.Size() == 0: // or a pipe
		return e.progress(ctx, doing, f, -1), nil
	}
	return e.progress(ctx, doing, io.NewSectionReader(f, 0, info.Size()), info.Size()), nil
}

func (p *progress) Read(b []byte) (int, error) {
	if p.ctx.Err() != nil {
		return 0, context.Cause(p.ctx)
	}
	n, err := p.from.Read(b)
	p.onRead()
	_ = p.bar.Add(n) // a bar that cannot be drawn is no reason to stop
	return n, err
}

func (p *progress) finish() { _ = p.bar.Finish() }
