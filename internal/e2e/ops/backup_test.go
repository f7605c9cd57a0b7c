package ops

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"dibs/internal/card"
	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

// moveTo starts new nodes, with other names, ports and CA, for the same company.
func (s *site) moveTo(nodes int) *site {
	s.t.Helper()
	s.Close()
	return start(s.t, rig.Options{Company: s.Company, Nodes: nodes, Prepare: func(_ *rig.Cluster, n *rig.Node) error {
		n.Name = "new-" + n.Name
		return n.EditConfig(strings.NewReplacer(`name = "n`, `name = "new-n`, "peers.n", "peers.new-n").Replace)
	}})
}

func TestBackup_UnderLoadRestoresOntoNewNodes(t *testing.T) {
	s := start(t, rig.Options{})
	file := filepath.Join(t.TempDir(), "dibs.backup")
	load := s.load()
	load.goesOn()
	told, finished := load.sofar(), s.cards(s.leader())
	for id, c := range finished {
		if c.State != card.Completed {
			delete(finished, id)
		}
	}
	if len(finished) == 0 {
		t.Fatal("no card has been completed")
	}
	saved := decode[view.BackupInfo](s.on(s.Others(s.leader())[0], 0, "backup", "--json", "--out", file))
	load.finish()

	s = s.moveTo(3)
	if verified := decode[view.BackupInfo](s.dibs(0, "backup", "verify", "--json", file)); verified != saved {
		t.Errorf("saved %+v, but verified %+v", saved, verified)
	}
	s.dibs(0, "restore", file)
	s.holds(told)
	for _, n := range s.Nodes {
		restored := s.cards(n)
		if len(restored) != saved.Cards.Stored {
			t.Errorf("%s holds %d cards, and the backup %d", n.Name, len(restored), saved.Cards.Stored)
		}
		for id, want := range finished {
			if !reflect.DeepEqual(restored[id], want) {
				t.Errorf("%s holds\n%+v, want\n%+v", n.Name, restored[id], want)
			}
		}
	}
	s.dibs(0, "queue", "resume", "--all")
	s.claim(1)
}

func TestRestore_CardWonAfterTheBackupIsNotWonAgain(t *testing.T) {
	s := start(t, rig.Options{Nodes: 1})
	open, file := s.openCard(), filepath.Join(t.TempDir(), "dibs.backup")
	app, id, users := s.Company.App, open.id, open.users
	s.dibs(0, "backup", "--out", file)
	// This phone is slow to hear that the card has gone.
	mine, _ := app.Copy(id, users[0])
	late := rig.Must(app.Prepare(id, users[0], mine.Keys()[0]))(t)
	rig.Check(t, contains(rig.Must(app.Press(t.Context(), id, users[1], late.Key))(t).Text(), won))

	s = s.moveTo(1)
	s.dibs(0, "restore", file).says("1 unfinished", "dibs queue resume --all")
	if reply := late.Deliver(t.Context()); reply.Card == nil || strings.Contains(reply.Text(), won) {
		t.Errorf("the late press got %d %q", reply.Status, reply.Text())
	}
	if c := s.cards(s.Nodes[0])[id]; c.State != card.Cancelled || len(c.Winners) > 0 {
		t.Errorf("the card is %s, with winners %v", c.State, c.Winners)
	}
	s.wantAllPaused()

	s.dibs(0, "queue", "resume", "--all")
	rig.Eventually(t, func() error {
		if types := view.Map(s.erp.CallsAbout(id), func(c rig.Call) string { return c.Type }); !slices.Equal(types, []string{"card.cancelled"}) {
			return fmt.Errorf("the backend heard %v", types)
		}
		return nil
	})

	s.dibs(0, "restore", "--force", "--keep-open", file)
	if c := s.cards(s.Nodes[0])[id]; c.State != card.Open {
		t.Errorf("with --keep-open the card is %s", c.State)
	}
}

func (s *site) wantAllPaused() {
	s.t.Helper()
	queue := rig.Must(s.API().Status(s.t.Context()))(s.t).Queue
	if len(queue) == 0 || slices.ContainsFunc(queue, func(d view.Destination) bool { return !d.Paused }) {
		s.t.Errorf("not everything is paused: %+v", queue)
	}
}

func TestRestore_BadFileOrNoForceChangesNothing(t *testing.T) {
	s := start(t, rig.Options{Nodes: 1})
	file := filepath.Join(t.TempDir(), "dibs.backup")
	s.claim(1)
	s.dibs(0, "backup", "--out", file)
	told := s.claim(1)
	s.dibs(1, "restore", file).says("2 cards", "--force")

	whole := rig.Must(os.ReadFile(file))(t)
	altered := slices.Clone(whole)
	altered[len(altered)/2] ^= 1
	for reason, contents := range map[string][]byte{"cut short": whole[:len(whole)-1], "altered": altered, "not written by dibs": nil} {
		rig.Check(t, os.WriteFile(file, contents, 0o600))
		s.dibs(1, "backup", "verify", file).says(reason)
		s.dibs(1, "restore", "--force", file).says(reason)
	}
	s.holds(told)
	s.claim(1) // nothing was paused
}

func TestBackup_ScheduledKeepsTheNewest(t *testing.T) {
	dir := t.TempDir()
	s := start(t, rig.Options{Nodes: 1, Config: fmt.Sprintf("[backup]\ndir = %q\nevery = \"1s\"\nkeep = 2", dir)})
	s.claim(1)
	var files []string
	seen := map[string]bool{}
	rig.Eventually(t, func() error {
		files = rig.Must(filepath.Glob(filepath.Join(dir, "*.backup")))(t)
		for _, file := range files {
			seen[file] = true
		}
		if len(seen) < 3 || len(files) != 2 {
			return fmt.Errorf("of %d backups, the folder keeps %v", len(seen), files)
		}
		return nil
	})
	if status := rig.Must(s.API().Status(t.Context()))(t); status.LastBackup.IsZero() {
		t.Error("the status shows no backup")
	}
	rig.Check(t, s.Nodes[0].Stop())
	files = rig.Must(filepath.Glob(filepath.Join(dir, "*.backup")))(t)
	if info := decode[view.BackupInfo](s.dibs(0, "backup", "verify", "--json", slices.Max(files))); info.Cards.Stored != 1 {
		t.Errorf("the newest backup holds %+v", info.Cards)
	}

	// Started empty with a backup overdue, the node leaves the good ones alone.
	rig.Check(t, s.Nodes[0].Wipe())
	s.startAll()
	rig.Eventually(t, func() error {
		if report := s.Run(t.Context(), "doctor").Stdout; !regexp.MustCompile(`taken ([2-9]|\d\d)s ago; the next waits`).MatchString(report) {
			return errors.New(report)
		}
		return nil
	})
	if now := rig.Must(filepath.Glob(filepath.Join(dir, "*.backup")))(t); !slices.Equal(now, files) {
		t.Errorf("the folder went from %v to %v", files, now)
	}
}

func TestRecover_OneSurvivorOfThree(t *testing.T) {
	s := start(t, rig.Options{})
	told, open := s.claim(5), s.openCard()
	s.holds(told)
	survivor := s.Others(s.leader())[0]
	lost := s.Others(survivor)

	// On a node that is merely down, it would cost the others their data.
	rig.Check(t, survivor.Stop())
	s.on(survivor, 1, "recover").says(lost[0].Name+" is running", "nothing was changed")
	s.startAll()
	s.wantMembers(3)

	for _, n := range lost {
		n.Kill()
	}
	s.on(survivor, 8, "doctor").says("see 'dibs recover --help'")
	s.on(survivor, 1, "recover").says("stop")
	rig.Check(t, survivor.Stop())
	s.on(survivor, 0, "recover").says("only member", "6 cards", "May be lost", "EMPTY data folder")

	rig.Check(t, survivor.Start())
	s.holds(told)
	s.wantAllPaused()
	if c := s.cards(survivor)[open.id]; c.State != card.Cancelled {
		t.Errorf("the open card is %s", c.State)
	}
	s.dibs(0, "queue", "resume", "--all")
	s.claim(1)

	// A node that turns up with its old data must not take part.
	rig.Check(t, lost[0].Start())
	if code := rig.Must(lost[0].Process().Wait(rig.Patience))(t); code == 0 {
		t.Error("the old node exited as if all were well")
	}
	rig.Check(t, contains(lost[0].Log(), "recovered without this node"))

	for _, n := range lost {
		rig.Check(t, n.Wipe())
	}
	s.startAll()
	s.wantMembers(3)
	s.holds(told)
	survivor.Kill()
	s.claim(1)
}
