package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"dibs/internal/card"
	"dibs/internal/view"
)

// outdatedShown keeps a warning to a screenful.
const outdatedShown = 20

// warnOfOutdated names the dead calls, of all or of the one job, whose cards have
// moved on. It asks before any is sent, but a script goes on as it always has.
func (e *env) warnOfOutdated(ctx context.Context, c *client, d card.Destination, job uint64) error {
	if d.Kind() != card.Backend {
		return nil
	}
	var outdated []view.Job
	_, err := eachPage(ctx, c, queuePath(d)+"/jobs", url.Values{"state": {string(view.Dead)}}, 0, func(page []view.Job) error {
		outdated = append(outdated, slices.DeleteFunc(page, func(j view.Job) bool { return j.Outdated == nil || job != 0 && j.ID != job })...)
		return nil
	})
	if err != nil {
		return err
	}
	sent := func(j view.Job) bool { return job != 0 || !j.Outdated.Dropped }
	for _, j := range outdated[:min(len(outdated), outdatedShown)] {
		fate := "the backend gets it all the same"
		if !sent(j) {
			fate = "it is dropped, unless you retry it by its number"
		}
		fmt.Fprintf(e.stderr, "dibs: warning: job %d says %s, but %s has since been %s; %s\n", j.ID, j.Event, j.CardID, j.Outdated.Since, fate)
	}
	if more := len(outdated) - outdatedShown; more > 0 {
		fmt.Fprintf(e.stderr, "dibs: warning: and %d more; `dibs queue jobs %s --state dead --limit 0` marks them\n", more, d)
	}
	if !slices.ContainsFunc(outdated, sent) || !e.interactive() {
		return nil
	}
	fmt.Fprint(e.stderr, "Retry anyway? [y/N] ")
	if line, _ := bufio.NewReader(e.stdin).ReadString('\n'); !strings.HasPrefix(strings.ToLower(line), "y") {
		return errors.New("nothing was retried; `dibs queue drop` forgets a call that is no longer wanted")
	}
	return nil
}

// interactive reports whether a person is there to answer.
func (e *env) interactive() bool {
	for _, stream := range []any{e.stdin, e.stdout, e.stderr} {
		if file, ok := stream.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
			return false
		}
	}
	return true
}

func outdatedText(o *view.Outdated) string {
	if o == nil {
		return ""
	}
	return "card since " + string(o.Since)
}
