package people

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"dibs/internal/card"
	"dibs/store"
)

// Problem is why a directory is missing, old or odd, in words for an operator.
type Problem struct {
	Cause, Cure string
	// Passing is set if it may end by itself.
	Passing bool
}

func (p *Problem) Error() string { return p.Cause + "; " + p.Cure }

func turnedOff(app string) *Problem {
	return &Problem{Cause: "the directory of " + app + " is turned off", Cure: "set directory = true in [apps." + app + "] on every node, and reload"}
}

func problemOf(app string, failed store.Reading) *Problem {
	// WeCom's errors end with their own cure, where one is known.
	cause, cure, _ := strings.Cut(failed.Cause, "; ")
	sync := "run `dibs directory sync " + app + "`"
	switch failed.Failure {
	case store.ReadingOff:
		return turnedOff(app)
	case store.ReadingRefused:
		return &Problem{Cause: "WeCom refuses to give the directory: " + cause, Cure: cmp.Or(cure, "check [apps."+app+"]") + ", then " + sync}
	case store.ReadingEmpty:
		return &Problem{Cause: "the directory came back empty: " + cause, Cure: "check the app's visible range (可见范围), then " + sync}
	case store.ReadingTooLarge:
		return &Problem{Cause: "the directory is too large: " + cause, Cure: "narrow the app's visible range (可见范围), or set directory = false in [apps." + app + "]"}
	default:
		return &Problem{Cause: "the directory could not be read to its end: " + cause, Cure: cmp.Or(cure, "dibs tries again by itself; to try now, "+sync), Passing: true}
	}
}

// Status is how an app's directory stands.
type Status struct {
	// On is false if the config turns it off.
	On bool
	// ReadAt is zero while there is none.
	ReadAt                    time.Time
	People, Departments, Tags int
	// Failure is why the last reading was not stored.
	Failure *Problem
	// Oddities are what the last reading worked around.
	Oddities []Problem
}

// Status describes an app's directory as tx has it.
func (d *Directories) Status(tx *store.Tx, app string) Status {
	stored := tx.Directory(card.App.Named(app))
	s := Status{On: d.settings.Load().apps[app].Directory}
	if state := stored.State(); state.ReadAt != 0 {
		s.ReadAt, s.People = state.ReadAt.Time(), state.Active
		s.Departments, s.Tags = stored.Size()
	}
	last := stored.Readings().Last
	if last.Failure != "" && s.On {
		s.Failure = problemOf(app, last)
	}
	if last.InCycle != 0 {
		s.Oddities = append(s.Oddities, Problem{
			Cause: fmt.Sprintf("WeCom lists department %d as lying below itself; dibs cuts the cycle there, and nobody is lost", last.InCycle),
			Cure:  "check that department's parent in WeCom's admin console",
		})
	}
	if orphan, ok := stored.Department(last.Orphan); ok {
		s.Oddities = append(s.Oddities, Problem{
			Cause: fmt.Sprintf("the parent of department %d is hidden, so the app cannot send to department %d; nobody in its range is lost", orphan.ID, orphan.Parent),
			Cure:  "if that is not meant, widen the app's visible range (可见范围)",
		})
	}
	return s
}

// Missing returns nil if tx has the app's directory. Otherwise it says why not,
// with store.ErrFormat or a *Problem.
func (d *Directories) Missing(tx *store.Tx, app string) error {
	stored := tx.Directory(card.App.Named(app))
	switch last := stored.Readings().Last; {
	case tx.Format() < 2:
		return store.ErrFormat
	case !d.settings.Load().apps[app].Directory:
		return turnedOff(app)
	case stored.Read():
		return nil
	case last.Failure != "" && last.Failure != store.ReadingOff:
		return problemOf(app, last)
	}
	return &Problem{Cause: "the directory of " + app + " has not been read yet", Cure: "`dibs directory sync " + app + "` waits for it", Passing: true}
}
