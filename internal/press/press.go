// Package press is the one path of a press, for apps, bots and the page alike: commit it,
// then draw the answer from the card as that command left it.
//
// Nothing is ever decided from a local read, so nobody is told anything that a
// majority does not have on disk. An answer never waits for a name.
package press

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"dibs/internal/card"
	"dibs/internal/face"
	"dibs/internal/wecom"
	"dibs/store"
)

// Patience is how long after its arrival a press may wait for a decision. It
// leaves time to answer within 4 seconds, and a second of WeCom's 5 for the
// network.
const Patience = 3800 * time.Millisecond

// Path decides presses and draws their answers.
type Path struct {
	log       store.Log
	painter   atomic.Pointer[face.Painter]
	verdicts  *prometheus.CounterVec
	replyTime *prometheus.HistogramVec
	recent    recent
}

// New returns a path that commits to log. reg may be nil.
func New(log store.Log, painter face.Painter, reg prometheus.Registerer) *Path {
	p := &Path{
		log: log,
		verdicts: promauto.With(reg).NewCounterVec(prometheus.CounterOpts{
			Name: "dibs_presses_total",
			Help: `Presses by verdict. "repeat" is one that WeCom delivered again, and "undecided" one that no majority took in time.`,
		}, []string{"channel", "verdict"}),
		replyTime: promauto.With(reg).NewHistogramVec(prometheus.HistogramOpts{
			Name:    "dibs_press_reply_seconds",
			Help:    "Time from the arrival of a press to its answer. WeCom waits 5 seconds.",
			Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2, 3, 4, 5},
		}, []string{"channel"}),
	}
	p.Reload(painter)
	return p
}

// Reload changes the language and the time zone of answers.
func (p *Path) Reload(painter face.Painter) { p.painter.Store(&painter) }

// Painter is the painter now in use.
func (p *Path) Painter() face.Painter { return *p.painter.Load() }

// Request is a press, and what its edge knows about it.
type Request struct {
	wecom.Press
	Channel card.Destination
	Arrived time.Time
	// Directory is the app that can decrypt the presser's id, if it needs it.
	Directory card.Destination
	// Adopt is set for another system's card that is ours to arbitrate.
	Adopt *store.Adopt
	// Page is set for a move on the personal page.
	Page *store.PageMove
}

// Decide commits a press. After an error it may or may not have counted, and
// the presser must be told nothing.
func (p *Path) Decide(ctx context.Context, r Request) (store.Pressed, error) {
	ctx, cancel := context.WithDeadline(ctx, r.Arrived.Add(Patience))
	defer cancel()
	result, err := store.Do(ctx, p.log, store.Press{
		Channel: r.Channel, Task: r.TaskID, User: r.User, CreateTime: r.Time, Key: r.Key, Menu: r.Menu,
		Selections: r.Selections, Code: r.Code, Directory: r.Directory, Adopt: r.Adopt, Page: r.Page,
	})
	verdict := string(result.Verdict)
	if err != nil {
		verdict, err = "undecided", fmt.Errorf("commit a press on %s: %w", r.TaskID, err)
	} else if result.Repeat {
		verdict = "repeat"
	}
	p.verdicts.WithLabelValues(string(r.Channel), verdict).Inc()
	return result, err
}

// Reply is the face for the presser's own copy. names must not wait.
func (p *Path) Reply(r Request, result store.Pressed, names func(user string) string) face.Face {
	painter := p.Painter()
	switch {
	case result.Card == nil && r.Channel.Kind() == card.App && !r.Menu:
		// Greying the buttons leaves the text, of which no other copy is kept.
		return face.Face{ReplaceText: painter.Gone().ReplaceText}
	case result.Card == nil:
		return painter.Gone()
	case result.Note:
		return painter.NoteReply(*result.Card, result.Verdict, names)
	}
	return painter.Reply(*result.Card, result.Verdict, names, result.Chose...)
}

// Answered records that r's answer, or its refusal, is on its way.
func (p *Path) Answered(r Request) {
	now := time.Now()
	took := now.Sub(r.Arrived)
	p.replyTime.WithLabelValues(string(r.Channel)).Observe(took.Seconds())
	p.recent.add(now, took)
}
