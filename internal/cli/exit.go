package cli

import (
	"errors"
	"fmt"
)

// Exit codes. Scripts and the systemd unit branch on them, so none may change.
const (
	exitOK      = 0
	exitFailure = 1 // anything without a code of its own
	exitUsage   = 2

	// How a card that was waited for ended.
	exitRejected  = 3
	exitExpired   = 4
	exitCancelled = 5
	exitFailed    = 6
	exitTimeout   = 7 // the wait ran out first

	exitUnhealthy = 8 // doctor found a fault

	// Starting again cannot help. The numbers are those of sysexits.h.
	exitData   = 65 // the data stops the node: a damaged file, an old copy, or a command that panics
	exitConfig = 78
)

// exitError gives an error an exit code other than exitFailure.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return e.err.Error() }
func (e *exitError) Unwrap() error { return e.err }

func exitErrorf(code int, format string, args ...any) error {
	return &exitError{code: code, err: fmt.Errorf(format, args...)}
}

func usageErrorf(format string, args ...any) error {
	return exitErrorf(exitUsage, format, args...)
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	return exitFailure
}
