package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"dibs/internal/config"
	"dibs/internal/node"
	"dibs/internal/wecomsim/playground"
)

const readyWait = 30 * time.Second

// nodes is a cluster of real nodes, run from real files, in this process.
type nodes struct {
	folder  node.Folder
	places  []node.Place
	version string
	log     io.Writer

	english  atomic.Bool
	changing sync.Mutex // held while nodes start, stop or reload
	mu       sync.Mutex
	running  map[string]*runningNode
}

type runningNode struct {
	*node.Node
	cancel context.CancelCauseFunc
	done   chan error
}

// create writes each node's folder, with sections appended to its file.
func (c *nodes) create(sections string) error {
	if err := c.folder.Create(c.places); err != nil {
		return err
	}
	for _, p := range c.places {
		// Under systemd, the three would otherwise share $STATE_DIRECTORY.
		err := c.editConfig(p.Name, func(text string) string {
			return text + "data_dir = \"data\"\nbackup.dir = \"backups\"\n" + languageLine(false) + sections
		})
		tokenPath := filepath.Join(filepath.Dir(c.folder.ConfigPath(p.Name)), config.AdminTokenFile)
		if err := errors.Join(err, os.WriteFile(tokenPath, []byte(Token+"\n"), 0o600)); err != nil {
			return err
		}
	}
	return nil
}

func (c *nodes) editConfig(name string, edit func(text string) string) error {
	path := c.folder.ConfigPath(name)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(edit(string(text))), 0o600)
}

func languageLine(english bool) string {
	if english {
		return "\nlanguage = \"en\"\n"
	}
	return "\nlanguage = \"zh\"\n"
}

// setLanguage changes the cards' wording as an operator would: by editing each
// file and reloading it.
func (c *nodes) setLanguage(english bool) error {
	if c.english.Load() == english {
		return nil
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	for _, p := range c.places {
		err := c.editConfig(p.Name, func(text string) string {
			return strings.Replace(text, languageLine(!english), languageLine(english), 1)
		})
		if r := c.node(p.Name); r != nil && err == nil {
			err = r.Reload()
		}
		if err != nil {
			return err
		}
	}
	c.english.Store(english)
	return nil
}

// say picks the text in the cards' language.
func (c *nodes) say(chinese, english string) string {
	if c.english.Load() {
		return english
	}
	return chinese
}

func (c *nodes) node(name string) *runningNode {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running[name]
}

// start starts every node that is stopped, and waits until all are ready.
func (c *nodes) start(ctx context.Context) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	for _, p := range c.places {
		if c.node(p.Name) != nil {
			continue
		}
		cfg, err := node.LoadConfig(c.folder.ConfigPath(p.Name))
		if err != nil {
			return err
		}
		n, err := node.Open(cfg, node.Options{Version: c.version, Log: c.log})
		if err != nil {
			return fmt.Errorf("start %s: %w", p.Name, err)
		}
		life, cancel := context.WithCancelCause(context.Background())
		r := &runningNode{Node: n, cancel: cancel, done: make(chan error, 1)}
		go func() { r.done <- n.Run(life) }()
		c.mu.Lock()
		c.running[p.Name] = r
		c.mu.Unlock()
	}
	for _, p := range c.places {
		if r := c.node(p.Name); !playground.Poll(ctx, readyWait, func() bool { return r.Ready() == nil }) {
			return fmt.Errorf("%s is not ready: %w", p.Name, errors.Join(r.Ready(), ctx.Err()))
		}
	}
	return nil
}

// kill stops a node as a crash would, with no word to the others.
func (c *nodes) kill(name string) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.mu.Lock()
	r := c.running[name]
	delete(c.running, name)
	c.mu.Unlock()
	if r == nil {
		return nil
	}
	r.cancel(node.ErrAbort)
	return <-r.done
}

func (c *nodes) killLeader(ctx context.Context) (name string, err error) {
	if !playground.Poll(ctx, arrivalWait, func() bool { name = c.leader(); return name != "" }) {
		return "", errors.New(c.say("没有主节点：运行中的节点必须过半数", "there is no leader: a majority of the nodes must be running"))
	}
	return name, c.kill(name)
}

func (c *nodes) close() (err error) {
	for _, p := range c.places {
		err = errors.Join(err, c.kill(p.Name))
	}
	return err
}

func (c *nodes) majorityRuns() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.running) > len(c.places)/2
}

func (c *nodes) leader() string {
	for _, n := range c.list() {
		if n.Leader {
			return n.Name
		}
	}
	return ""
}

func (c *nodes) list() (list []playground.Node) {
	for _, p := range c.places {
		r := c.node(p.Name)
		list = append(list, playground.Node{Name: p.Name, Running: r != nil, Leader: r != nil && r.Leader() == p.Name})
	}
	return list
}

func (c *nodes) anyRunning() (node.Place, error) {
	for _, p := range c.places {
		if c.node(p.Name) != nil {
			return p, nil
		}
	}
	return node.Place{}, errors.New("no node is running")
}
