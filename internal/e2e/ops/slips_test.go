package ops

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"dibs/internal/e2e/rig"
)

func (s *site) awaitExit(n *rig.Node, code int, parts ...string) {
	s.t.Helper()
	if got := rig.Must(n.Process().Wait(rig.Patience))(s.t); got != code {
		s.t.Fatalf("%s exited with %d, want %d", n.Name, got, code)
	}
	rig.Check(s.t, contains(n.Log(), parts...))
}

// cure runs the last command that a node has named for setting its data aside.
func (s *site) cure(said string) {
	s.t.Helper()
	commands := regexp.MustCompile(`(?m)^  mv .*`).FindAllString(said, -1)
	expect(s.t, 0, rig.Run(exec.Command("sh", "-c", commands[len(commands)-1])))
}

func (s *site) awaitMetric(n *rig.Node, line string) {
	s.t.Helper()
	rig.Eventually(s.t, func() error {
		response, err := n.HTTP.Get(n.URL + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		return errors.Join(err, contains(string(text), line))
	})
}

func copyFolder(t *testing.T, from, to string) {
	rig.Check(t, errors.Join(os.RemoveAll(to), os.CopyFS(to, os.DirFS(from))))
}

func TestSlip_AnOldCopyIsPutBack(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Options{})
	n1, n2, n3 := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	open, copied := s.openCard(), filepath.Join(t.TempDir(), "copy")
	mine, _ := s.Company.App.Copy(open.id, open.users[0])
	late := rig.Must(s.Company.App.Prepare(open.id, open.users[0], mine.Keys()[0]))(t)
	rig.Check(t, n2.Stop())
	copyFolder(t, n2.DataDir(), copied)
	s.startAll()
	n3.Kill()
	s.Company.CallBack(n1, n2)
	winner := rig.Must(s.Company.RaceFor(t.Context(), open.id, open.users[1:]))(t)
	n1.Kill()
	n2.Kill()

	copyFolder(t, copied, n2.DataDir())
	rig.Check(t, errors.Join(n2.Start(), n3.Start()))
	s.awaitExit(n2, 65, "gone back in time", "n3 has met a later n2", "Set the data aside")
	s.awaitMetric(n3, `dibs_data_faults{kind="copy"} 1`)
	s.Company.CallBack(n3)
	if reply := late.Deliver(t.Context()); reply.Status != http.StatusServiceUnavailable {
		t.Errorf("the late press got %d %q", reply.Status, reply.Text())
	}

	n3.Kill()
	refusal := s.on(n2, 65, "serve")
	refusal.says("n3 has met a later n2")
	s.cure(refusal.Stderr)
	s.startAll()
	s.holds(winners{open.id: winner})
}

func TestSlip_ARunningNodeIsCloned(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Options{})
	told, original := s.claim(2), s.Others(s.leader())[0]
	twin := &rig.Node{Name: original.Name, Dir: filepath.Join(t.TempDir(), "twin"), Binary: original.Binary}
	original.Freeze()
	copyFolder(t, original.Dir, twin.Dir)
	original.Thaw()
	// On another machine it would have the same ports.
	for _, port := range []string{"callback", "api", "peer"} {
		rig.Check(t, twin.Set("listen."+port, strconv.Quote(rig.FreeAddress(t))))
	}

	for range 2 {
		s.on(twin, 65, "serve").says("twin", "If another machine runs as "+twin.Name)
	}
	s.dibs(0, "status", "--wait-healthy")
	s.holds(told)
	s.Others(original)[0].Kill()
	s.claim(1)
}

func TestSlip_TheFirstNodeIsReinstalledFromItsFirstFile(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Options{Nodes: 1})
	n1, told := s.Nodes[0], s.claim(2)
	first := string(rig.Must(os.ReadFile(n1.ConfigPath()))(t))
	for _, added := range rig.Must(s.Add(t.Context(), 2))(t) {
		rig.Check(t, contains(string(rig.Must(os.ReadFile(n1.ConfigPath()))(t)), fmt.Sprintf("peers.%s = %q", added.Name, added.PeerAddress)))
	}
	s.startAll()
	s.dibs(0, "member", "transfer", n1.Name)

	rig.Check(t, errors.Join(n1.Wipe(), n1.EditConfig(func(string) string { return first })))
	s.startAll()
	s.wantMembers(3)
	s.holds(told)

	// With the others down, nothing can tell it. Once they are back, both sides say so.
	for _, n := range s.Nodes {
		n.Kill()
	}
	rig.Check(t, errors.Join(n1.Wipe(), n1.Start()))
	rig.Must(s.create(t.Context(), s.Nodes[:1]))(t)
	rig.Check(t, errors.Join(s.Nodes[1].Start(), s.Nodes[2].Start()))
	for _, n := range []*rig.Node{n1, rig.Must(s.Leader(t.Context(), s.Others(n1)...))(t)} {
		s.awaitMetric(n, `dibs_data_faults{kind="other_cluster"} 1`)
		s.awaitLog(n, "two clusters are running")
		s.on(n, 8, "doctor").says("two clusters are running")
	}
	if here, there := len(s.cards(n1)), len(s.cards(s.Nodes[1])); here != 1 || there != len(told) {
		t.Errorf("the one holds %d cards, and the other %d", here, there)
	}
}

// flipBit changes one bit of a text, wherever it lies in a node's store.
func flipBit(t *testing.T, n *rig.Node, text string, bit int) {
	file := rig.Must(os.OpenFile(filepath.Join(n.DataDir(), "dibs.db"), os.O_RDWR, 0))(t)
	defer file.Close()
	contents := rig.Must(io.ReadAll(file))(t)
	if !bytes.Contains(contents, []byte(text)) {
		t.Fatalf("the store of %s does not hold %q", n.Name, text)
	}
	for at := 0; ; at += len(text) {
		i := bytes.Index(contents[at:], []byte(text))
		if i < 0 {
			return
		}
		at += i
		rig.Must(file.WriteAt([]byte{contents[at+bit/8] ^ 1<<(bit%8)}, int64(at+bit/8)))(t)
	}
}

func TestSlip_ABitChanges(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Options{})
	told := s.claim(1)
	for _, destination := range []string{"app:" + rig.AppName, "backend:erp"} { // A commit could move a record from under the flip.
		s.dibs(0, "queue", "pause", destination)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for id, winner := range told {
		for when, meet := range map[string]func(*rig.Node){
			"at a read": func(n *rig.Node) {
				if c, err := n.Card(t.Context(), id); rig.StatusOf(err) != http.StatusServiceUnavailable {
					t.Errorf("the card was served with the winners %v: %v", c.Winners, err)
				}
			},
			"in doctor": func(n *rig.Node) { s.on(s.Others(n)[0], 8, "doctor").says(n.Name) },
			"at a start": func(n *rig.Node) {
				n.Kill()
				rig.Check(t, n.Start())
			},
		} {
			t.Log(when)
			s.holds(told)
			n := s.Others(s.leader())[0]
			s.awaitMetric(n, "dibs_raft_unsaved_entries 0\n")
			flipBit(t, n, winner, random.IntN(8*len(winner)))
			meet(n)
			s.awaitExit(n, 65, "dibs.db is damaged", "Set the data aside")
			s.awaitMetric(s.leader(), `dibs_data_faults{kind="damaged"} 1`)
			s.dibs(0, "status").says("dibs.db is damaged")
			s.cure(n.Log())
			s.startAll()
			s.awaitMetric(s.leader(), `dibs_data_faults{kind="damaged"} 0`)
		}
	}
	if report := s.Run(t.Context(), "doctor").Stdout; !strings.Contains(report, "sound and the same on n1, n2, n3") {
		t.Error(report)
	}
}
