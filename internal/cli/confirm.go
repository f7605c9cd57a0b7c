package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

const yesUsage = "do not ask, even on a terminal"

var errNotConfirmed = errors.New("nothing was changed")

// attended reports whether a person is there to be asked. A script that is given no
// terminal to read from, or whose messages go elsewhere, is never kept waiting.
func (e *env) attended() bool {
	in, reads := e.stdin.(*os.File)
	out, shows := e.stderr.(*os.File)
	return reads && shows && term.IsTerminal(int(in.Fd())) && term.IsTerminal(int(out.Fd()))
}

// confirm says what is about to be lost, and wants a yes.
func (e *env) confirm(ctx context.Context, loss string) error {
	fmt.Fprintf(e.stderr, "%s\nType yes to go ahead: ", loss)
	typed := make(chan string, 1)
	go func() { // After an interrupt it is left to the process's exit.
		line, _ := bufio.NewReader(e.stdin).ReadString('\n') // The end of the input is no yes.
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		if answer == "yes" || answer == "y" {
			return nil
		}
	case <-ctx.Done():
	}
	return errNotConfirmed
}
