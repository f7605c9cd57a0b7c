package ops

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"dibs/internal/e2e/rig"
)

// typing runs a command on a terminal at which a line is typed, and wants an exit code.
func (s *site) typing(line string, n *rig.Node, code int, args ...string) output {
	t := s.t
	t.Helper()
	keyboard := rig.Must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))(t)
	defer keyboard.Close()
	rig.Check(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number := rig.Must(unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN))(t)
	terminal := rig.Must(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0))(t)

	cmd := n.Binary.Command(t.Context(), append(args, "--config", n.ConfigPath())...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	rig.Check(t, cmd.Start())
	terminal.Close()
	fmt.Fprintln(keyboard, line)
	shown, _ := io.ReadAll(keyboard) // It ends in an error, when the command closes the terminal.
	err := cmd.Wait()
	return expect(t, code, rig.Result{Code: cmd.ProcessState.ExitCode(), Stdout: string(shown), Err: err})
}

func TestSlip_AStaleNodeIsRecoveredBesideAHealthyMajority(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Options{})
	s.openCard()
	rig.Check(t, s.SameContents(t.Context()))
	stale := s.Others(s.leader())[0]
	healthy := s.Others(stale)
	rig.Check(t, stale.Stop())
	s.Company.CallBack(healthy...)
	told := s.claim(2)

	// From where it stands, the others cannot be reached.
	file := string(rig.Must(os.ReadFile(stale.ConfigPath()))(t))
	for _, n := range healthy {
		s.replace(stale, n.PeerAddress, rig.FreeAddress(t))
	}
	s.typing("no", stale, 1, "recover").says("holds 1 cards", healthy[0].Name+" and "+healthy[1].Name, "will be lost", "1 unfinished cards will be cancelled", "nothing was changed")
	s.typing("yes", stale, 0, "recover").says("only member")
	rig.Check(t, stale.EditConfig(func(string) string { return file }))

	rig.Check(t, stale.Start())
	s.awaitLog(stale, "two clusters are running")
	s.awaitLog(rig.Must(s.Leader(t.Context(), healthy...))(t), "two clusters are running")
	rig.Check(t, contains(fmt.Sprint(stale.Ready(t.Context())), "send presses there"))
	rig.Check(t, healthy[0].Stop())
	rig.Check(t, healthy[0].Start())
	id, winner, err := s.race(t.Context(), healthy)
	rig.Check(t, err)
	told[id] = winner

	rig.Check(t, stale.Wipe())
	s.startAll()
	s.holds(told)
}

func TestRestore_OnATerminalSaysWhatIsLostAndAsks(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Options{Nodes: 1})
	theirs, ours := filepath.Join(t.TempDir(), "theirs.backup"), filepath.Join(t.TempDir(), "ours.backup")
	s.dibs(0, "backup", "--out", theirs)
	s = s.moveTo(1)
	n, told := s.Nodes[0], s.claim(2)
	s.dibs(0, "backup", "--out", ours)

	s.typing("", n, 1, "restore", "--force", theirs).says("ANOTHER CLUSTER'S", "2 cards", "will be lost", "nothing was changed")
	s.typing("", n, 1, "purge", "--older-than", "1s").says("removed for good", "nothing was changed")
	s.holds(told)
	if said := s.typing("yes", n, 0, "restore", "--force", ours); contains(said.Stdout, "Restored") != nil || contains(said.Stdout, "ANOTHER") == nil || contains(said.Stdout, "another") == nil {
		t.Errorf("of its own backup it said:\n%s", said.Stdout)
	}
	s.typing("", n, 0, "restore", "--force", "--yes", theirs).says("another cluster's")
}
