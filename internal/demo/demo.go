// Package demo shows dibs at work with no config and no network: three real
// nodes, a simulated WeCom, a slow backend and an Alertmanager stand-in, all on loopback.
//
// It uses the nodes as a customer would, through their config files and their
// ports, and judges them by what the simulated phones show.
package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"dibs/internal/card"
	"dibs/internal/node"
	"dibs/internal/view"
	"dibs/internal/wecomsim/playground"
)

// Token is the admin token, fixed so that the manual's examples work as typed.
const Token = "dibs-demo"

const (
	host = "127.0.0.1"
	// Offsets from the first node's API port.
	nodeStride       = 10
	playgroundOffset = 4
)

// Options are the visitor's choices.
type Options struct {
	Port    int  // of the first node's API; 0 picks one
	Once    bool // exit after the races
	Version string
	Out     io.Writer

	crowd int // how many race, if not crowdSize
}

type demo struct {
	*company
	nodes        *nodes
	erp          *erp
	alertmanager *alertmanager
	client       *http.Client
	out          *log.Logger // serializes the narration and the backend's lines

	mu        sync.Mutex
	sent      map[playground.Kind]int
	inEnglish map[string]bool // of each sample, by its id
	readyAt   card.Time       // when the races were over

	servers []*http.Server
	serving sync.WaitGroup
}

// Run returns an error if a promise was broken. Unless options.Once is set, it
// then stays up until ctx ends.
func Run(ctx context.Context, options Options) (err error) {
	port, err := choosePort(options.Port)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "dibs-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	logFile, err := os.Create(filepath.Join(dir, "nodes.log"))
	if err != nil {
		return err
	}
	defer logFile.Close()
	company, err := newCompany(cmp.Or(options.crowd, crowdSize))
	if err != nil {
		return err
	}
	defer company.sim.Close()
	d := &demo{
		company:   company,
		nodes:     &nodes{folder: node.Folder(dir), places: places(port), version: options.Version, log: logFile, running: map[string]*runningNode{}},
		client:    &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 10 * time.Second},
		out:       log.New(options.Out, "", 0),
		sent:      map[playground.Kind]int{},
		inEnglish: map[string]bool{},
	}
	defer func() { err = errors.Join(err, d.close()) }()

	d.out.Printf("Starting three nodes and a simulated WeCom on %s. Nothing leaves this machine.", host)
	page, err := d.start(ctx, port)
	if err == nil {
		err = d.races(ctx)
	}
	if ctx.Err() != nil && !options.Once {
		return nil
	}
	if err != nil || options.Once {
		return err
	}
	d.mu.Lock()
	d.readyAt = card.At(time.Now())
	d.mu.Unlock()
	d.invite(page, logFile.Name())
	<-ctx.Done()
	return nil
}

func places(port int) (all []node.Place) {
	for i := range 3 {
		api := port + i*nodeStride
		all = append(all, node.Place{Name: fmt.Sprintf("n%d", i+1), Host: host, CallbackPort: api - 1, APIPort: api, PeerPort: api + 1})
	}
	return all
}

// choosePort checks every port before anything starts.
func choosePort(port int) (int, error) {
	if port != 0 {
		if err := checkFree(port); err != nil {
			return 0, fmt.Errorf("%w\nIs another demo running? Stop it, or move this one, as with --port %d", err, port%60000+100)
		}
		return port, nil
	}
	var err error
	for range 100 {
		// Below the ports of outgoing connections, one of which could
		// otherwise take that of a node while it is stopped.
		port = 10000 + rand.IntN(20000)
		if err = checkFree(port); err == nil {
			break
		}
	}
	return port, err
}

func checkFree(port int) error {
	addresses := []string{address(port + playgroundOffset)}
	for _, p := range places(port) {
		addresses = append(addresses, p.APIAddress(), p.CallbackAddress(), p.PeerAddress())
	}
	for _, addr := range addresses {
		l, err := net.Listen("tcp", addr)
		if err != nil {
			return err
		}
		l.Close()
	}
	return nil
}

func address(port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// start returns the playground's URL.
func (d *demo) start(ctx context.Context, port int) (page string, err error) {
	d.erp = &erp{secret: newSigningSecret(), out: d.out, say: d.nodes.say, orders: map[string]string{}}
	if d.erp.url, err = d.serve(0, d.erp); err != nil {
		return "", err
	}
	d.alertmanager = &alertmanager{out: d.out}
	if d.alertmanager.url, err = d.serve(0, d.alertmanager.routes()); err != nil {
		return "", err
	}
	site := d.nodes.places[0].CallbackAddress()
	d.app.SetTrustedDomain(site)
	if err := d.nodes.create(d.sections(d.erp, "http://"+site, d.alertmanager.url)); err != nil {
		return "", err
	}
	var callbacks []string
	for _, p := range d.nodes.places {
		callbacks = append(callbacks, "http://"+p.CallbackAddress()+"/callback/ops")
	}
	d.app.SetCallbackURLs(callbacks...)
	if err := d.nodes.start(ctx); err != nil {
		return "", err
	}

	// No answer waits for a name, so the races need the directory.
	if err := d.call(ctx, http.MethodPost, "/v1/directory/ops/sync", nil, &view.Directory{}); err != nil {
		return "", err
	}
	if err := d.setRota(ctx); err != nil {
		return "", err
	}

	mux := http.NewServeMux()
	mux.Handle("/sim/", d.curlRoutes())
	mux.Handle("/", playground.New(playground.Config{
		Sim: d.sim, App: d.app, Bot: d.bot, Chat: chatID, Phones: d.phones, Crowd: d.crowd,
		ConsoleURL: "http://" + address(port) + "/", ConsoleToken: Token, HomeURL: "http://" + site + "/me/ops/",
		Hooks: playground.Hooks{
			Speak:      d.nodes.setLanguage,
			Send:       d.sendSample,
			Refused:    d.refused,
			Web:        d,
			Hidden:     d.hidden,
			Nodes:      d.nodes.list,
			StartNodes: d.nodes.start,
			StopLeader: func(ctx context.Context) error {
				_, err := d.nodes.killLeader(ctx)
				return err
			},
		},
	}))
	return d.serve(port+playgroundOffset, mux)
}

// serve returns the URL of a new server, which close stops.
func (d *demo) serve(port int, handler http.Handler) (string, error) {
	l, err := net.Listen("tcp", address(port))
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 5 * time.Second, IdleTimeout: time.Minute}
	d.servers = append(d.servers, server)
	d.serving.Go(func() { _ = server.Serve(l) })
	return "http://" + l.Addr().String(), nil
}

func (d *demo) close() error {
	for _, server := range d.servers {
		_ = server.Close()
	}
	d.serving.Wait()
	return d.nodes.close()
}

func (d *demo) invite(page, logPath string) {
	var apis []string
	for _, p := range d.nodes.places {
		apis = append(apis, "http://"+p.APIAddress())
	}
	d.out.Printf(`
All three nodes are running.
  Playground  %[1]s/   simulated phones to press on: start here
  Console     %[2]s/   token: %[3]s
  Logs        %[4]s

Or from another terminal: send a card, press it as 李四, and look at 张三's phone.
  curl %[2]s/v1/cards -H 'Authorization: Bearer %[3]s' -H 'Content-Type: application/json' \
    -d '{"app": "ops", "rule": "claim", "title": "工单 4711", "to": {"users": ["zhangsan", "lisi"]}}'
  curl %[1]s/sim/press -d user=lisi
  curl %[1]s/sim/card -G -d user=zhangsan -d until=李四

For the other commands, such as 'dibs status':
  export DIBS_URL=%[5]s DIBS_TOKEN=%[3]s

Ctrl-C stops the demo and removes its files.`, page, apis[0], Token, logPath, strings.Join(apis, ","))
}
