package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dibs/internal/view"
)

const (
	// Patience bounds a wait for something that should come about. It is long
	// because tests share their machine.
	Patience = 45 * time.Second
	// probeWait keeps a frozen node from using up a caller's patience.
	probeWait = 2 * time.Second
)

// Options describe a cluster.
type Options struct {
	Binary Binary
	// Dir is the folder for "dibs init" to write.
	Dir string
	// Nodes is 3 unless given.
	Nodes int
	// Company, if set, gives each node its app and bot, and calls them back.
	Company *Company
	// Config is appended to each node's file, ahead of the company's sections,
	// so it may begin with top-level keys.
	Config string
	// Prepare, if set, is called for each node once all of the files are written.
	Prepare func(c *Cluster, n *Node) error
}

// Cluster is the nodes n1, n2 and so on.
type Cluster struct {
	Options
	Nodes []*Node
	Token string // the admin's

	ports     Ports
	transport *http.Transport
}

// NewCluster writes a cluster's files and starts nothing. Close it when done.
func NewCluster(ctx context.Context, options Options) (*Cluster, error) {
	c := &Cluster{Options: options, transport: &http.Transport{MaxIdleConnsPerHost: 512, IdleConnTimeout: 5 * time.Second}}
	if _, err := c.initNodes(ctx, cmp.Or(options.Nodes, 3)); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Add writes the files of more nodes with "dibs init --add". It neither starts
// them nor changes the older nodes' files.
func (c *Cluster) Add(ctx context.Context, count int) ([]*Node, error) {
	return c.initNodes(ctx, count, "--add")
}

func (c *Cluster) initNodes(ctx context.Context, count int, flags ...string) ([]*Node, error) {
	args, nodes := append([]string{"init", "--out", c.Dir}, flags...), make([]*Node, count)
	for i := range nodes {
		name := fmt.Sprintf("n%d", len(c.Nodes)+i+1)
		n := &Node{Name: name, Dir: filepath.Join(c.Dir, name), Binary: c.Binary}
		var ports []string
		for _, address := range []*string{&n.CallbackAddress, &n.APIAddress, &n.PeerAddress} {
			var err error
			if *address, err = c.ports.Address(); err != nil {
				return nil, err
			}
			_, port, _ := strings.Cut(*address, ":")
			ports = append(ports, port)
		}
		nodes[i], args = n, append(args, name+"=127.0.0.1:"+strings.Join(ports, ","))
	}
	if err := c.Binary.Run(ctx, args...).Err; err != nil {
		return nil, err
	}
	token, err := os.ReadFile(filepath.Join(c.Dir, "admin.token"))
	if err != nil {
		return nil, err
	}
	c.Token, c.Nodes = strings.TrimSpace(string(token)), append(c.Nodes, nodes...)
	sections := c.Config + "\n"
	if c.Company != nil {
		sections += c.Company.Sections()
		c.Company.CallBack(c.Nodes...)
	}
	for _, n := range nodes {
		n.Client = Client{URL: "http://" + n.APIAddress, Token: c.Token, HTTP: &http.Client{Transport: c.transport}}
		err = errors.Join(err, n.AppendConfig(sections))
	}
	for _, n := range nodes {
		if err == nil && c.Prepare != nil {
			err = c.Prepare(c, n)
		}
	}
	return nodes, err
}

// Start starts each node that is not running, and waits until all are ready.
func (c *Cluster) Start(ctx context.Context) error {
	for _, n := range c.Nodes {
		if !n.Running() {
			if err := n.Start(); err != nil {
				return err
			}
		}
	}
	for _, n := range c.Nodes {
		err := Poll(ctx, Patience, func() error {
			if !n.Running() {
				return nil // waiting will not help
			}
			return n.Ready(ctx)
		})
		if !n.Running() {
			err = fmt.Errorf("%s exited:\n%s", n.Name, tail(n.Log()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Leader waits for one of the nodes, or of all if none is given, to be ready
// and to say that it leads.
func (c *Cluster) Leader(ctx context.Context, among ...*Node) (leader *Node, err error) {
	if len(among) == 0 {
		among = c.Nodes
	}
	err = Poll(ctx, Patience, func() error {
		for _, n := range among {
			if n.leads(ctx) {
				leader = n
				return nil
			}
		}
		return errors.New("no node leads")
	})
	return leader, err
}

func (n *Node) leads(ctx context.Context) bool {
	if !n.Running() || n.Ready(ctx) != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 2*probeWait)
	defer cancel()
	members, err := Get[view.Members](ctx, n.Client, "/v1/status")
	return err == nil && members.Leader == n.Name
}

// Others returns every node but those given.
func (c *Cluster) Others(but ...*Node) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return slices.Contains(but, n) })
}

// API returns the client of the first running node.
func (c *Cluster) API() Client {
	return c.Nodes[max(0, slices.IndexFunc(c.Nodes, (*Node).Running))].Client
}

// Command prepares a command that finds the nodes through DIBS_URL and DIBS_TOKEN.
func (c *Cluster) Command(ctx context.Context, args ...string) *exec.Cmd {
	urls := view.Map(c.Nodes, func(n *Node) string { return n.URL })
	cmd := c.Binary.Command(ctx, args...)
	cmd.Env = append(cmd.Env, "DIBS_URL="+strings.Join(urls, ","), "DIBS_TOKEN="+c.Token)
	return cmd
}

// Run runs a Command to its end.
func (c *Cluster) Run(ctx context.Context, args ...string) Result {
	return Run(c.Command(ctx, args...))
}

// Logs returns the end of each node's log.
func (c *Cluster) Logs() string {
	var all strings.Builder
	for _, n := range c.Nodes {
		fmt.Fprintf(&all, "--- %s\n%s\n", n.Name, tail(n.Log()))
	}
	return all.String()
}

func tail(log string) string {
	const shown = 60
	lines := strings.Split(strings.TrimSpace(log), "\n")
	return strings.Join(lines[max(0, len(lines)-shown):], "\n")
}

// Close kills the nodes, and leaves their files.
func (c *Cluster) Close() {
	for _, n := range c.Nodes {
		n.Kill()
	}
	c.transport.CloseIdleConnections()
	c.ports.Release()
}
