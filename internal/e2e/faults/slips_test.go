//go:build system

package faults

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
)

const (
	// badData is the exit status of a node whose data cannot be trusted.
	badData = 65
	// newsTravels is how soon the peers hear of a node's writes.
	newsTravels = 2 * time.Second
	// stopPatience covers an election, and a peer's pause between two calls.
	stopPatience = 20 * time.Second
)

// awaitStop waits for one of the nodes to stop because of its data.
func (b *blow) awaitStop(why string, nodes ...*rig.Node) error {
	var n *rig.Node
	if rig.Poll(b.ctx, stopPatience, func() error {
		i := slices.IndexFunc(nodes, func(n *rig.Node) bool { return !n.Running() })
		if i < 0 {
			return errors.New("running")
		}
		n = nodes[i]
		return nil
	}) != nil {
		return stopped.failed("%s runs on, and should have stopped with %q", nodes[0].Name, why)
	}
	log := n.Log()
	last := log[max(0, len(log)-4000):]
	if code, _ := n.Process().Wait(rig.Patience); code != badData || !strings.Contains(last, why) {
		return wellFormed.failed("%s exited with %d, and should have with %d and %q:\n%s", n.Name, code, badData, why, last)
	}
	b.tally.add("nodes stopped for their data", 1)
	return nil
}

// cure does what a node that has stopped for its data says to.
func (b *blow) cure() error { return errors.Join(b.victim.Wipe(), b.victim.Start()) }

func putBackOldCopy(b *blow) error {
	n, copied := b.victim, filepath.Join(b.victim.Dir, "copy")
	n.Kill()
	if err := errors.Join(os.CopyFS(copied, os.DirFS(n.DataDir())), n.Start()); err != nil {
		return err
	}
	// By then its peers have met the later self.
	if err := errors.Join(b.Start(b.ctx), b.awaitHealth()); err != nil {
		return err
	}
	b.linger(0, 500*time.Millisecond)
	if err := errors.Join(n.Wipe(), os.Rename(copied, n.DataDir()), n.Start()); err != nil {
		return err
	}
	if err := b.awaitStop("gone back in time", n); err != nil {
		return err
	}
	return b.cure()
}

// holdStill freezes the victim, and waits until no thread of it can be writing.
func (b *blow) holdStill() (thaw func(), err error) {
	end := b.frozen[b.victim].begin()
	b.victim.Freeze()
	return func() { b.victim.Thaw(); end() }, rig.Poll(b.ctx, rig.Patience, func() error {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", b.victim.Process().PID()))
		for _, thread := range threads {
			if stat, _ := os.ReadFile(thread); !bytes.Contains(stat, []byte(") T ")) {
				return fmt.Errorf("%s has not stopped: %s", b.victim.Name, stat)
			}
		}
		return err
	})
}

// startTwin clones a running node. The clone can call the peers, but not the original.
func startTwin(b *blow) error {
	original := b.victim
	twin := &rig.Node{Name: original.Name, Dir: filepath.Join(b.Dir, "twin"), Binary: original.Binary, Env: b.env}
	var ports rig.Ports
	defer ports.Release()
	defer os.RemoveAll(twin.Dir)
	defer twin.Kill()

	thaw, err := b.holdStill()
	err = errors.Join(err, os.CopyFS(twin.Dir, os.DirFS(original.Dir)))
	for _, port := range []string{"callback", "api", "peer"} {
		address, failed := ports.Address()
		err = errors.Join(err, failed, twin.Set("listen."+port, strconv.Quote(address)))
	}
	if err != nil {
		thaw()
		return err
	}
	if b.rnd.IntN(2) == 0 { // The twin has missed something, so it is the one to stop.
		thaw()
		_ = rig.Poll(b.ctx, rig.Patience, func() error { return b.pressProbe(original) }) // The workload writes too.
		rig.Pause(b.ctx, newsTravels)
		return errors.Join(twin.Start(), b.awaitStop("twin", twin))
	}
	// It has missed nothing, and may be taken for the node. Then the original must stop.
	err = twin.Start()
	b.endure()
	thaw()
	if err := errors.Join(err, b.awaitStop("twin", original, twin)); err != nil {
		return err
	}
	if !original.Running() {
		b.tally.add("originals that gave way to a twin", 1)
	}
	twin.Kill()
	return b.cure() // If one peer took the twin and one did not, both must stop.
}

func (b *blow) pressProbe(n *rig.Node) error {
	if answer, _ := b.callBack(b.probe, n); answer == nil {
		return errors.New("no result")
	}
	return nil
}

// flipBit changes the probe's title in the victim's store, and has a read, doctor or a start meet it.
func flipBit(b *blow) error {
	n, bit := b.victim, b.rnd.IntN(8*len(probeTitle))
	thaw, err := b.holdStill()
	err = errors.Join(err, flipInFile(filepath.Join(n.DataDir(), "dibs.db"), probeTitle, bit))
	if thaw(); err != nil {
		return err
	}
	meeting := pick(b.rnd, "read", "doctor", "start")
	switch meeting {
	case "read":
		err = b.readProbe()
	case "doctor":
		for tries := 0; tries < 3 && n.Running(); tries++ { // An election cuts a comparison short.
			_, _ = rig.Get[view.Doctor](b.ctx, b.Others(n)[0].Client, "/v1/doctor")
			_, _ = n.Process().Wait(2 * time.Second)
		}
	}
	if err == nil && n.Running() {
		n.Kill()
		if err = errors.Join(n.Start(), b.readProbe()); err == nil && n.Running() {
			b.tally.add("flipped bits that a commit was already writing over", 1)
			return nil
		}
		if err == nil && meeting == "doctor" {
			err = stopped.failed("doctor did not find the bit that the next start of %s did", n.Name)
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(b.awaitStop("damaged", n), b.cure())
}

// readProbe asks the victim for the probe until it has answered truly, or has stopped.
func (b *blow) readProbe() (wrong error) {
	err := rig.Poll(b.ctx, stopPatience, func() error {
		card, err := b.victim.Card(b.ctx, b.probe.TaskID)
		if err == nil && card.Title != probeTitle {
			wrong = stopped.failed("%s served the title %q", b.victim.Name, card.Title)
		}
		if !b.victim.Running() {
			return nil
		}
		return err
	})
	if err != nil {
		return recovers.failed("%v", err)
	}
	return wrong
}

// flipInFile changes one bit of a text wherever it lies, since only one of its copies is live.
func flipInFile(path, text string, bit int) error {
	contents, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	for at := 0; err == nil; at += len(text) {
		i := bytes.Index(contents[at:], []byte(text))
		if i < 0 && at == 0 {
			return fmt.Errorf("%s does not hold %q", path, text)
		} else if i < 0 {
			break
		}
		at += i
		_, err = file.WriteAt([]byte{text[bit/8] ^ 1<<(bit%8)}, int64(at+bit/8))
	}
	return err
}
