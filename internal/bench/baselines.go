package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"dibs/internal/e2e/rig"
)

// baseline is the gateway of ./baseline, and the servers of its store.
type baseline struct {
	program, dir string
	ports        rig.Ports
	decides      bool
	gateway      *server
	store        []*server
}

// server is one process, which can be started again on its old files.
type server struct {
	name, address string
	command       []string
	ready         func(ctx context.Context) error
	process       *rig.Process
}

func baselineOf(start func(*baseline, context.Context) error) func(*bench, context.Context) (system, error) {
	return func(b *bench, ctx context.Context) (system, error) {
		program, err := b.gateway()
		if err != nil {
			return nil, err
		}
		s := &baseline{program: program}
		if s.dir, err = os.MkdirTemp(b.scratch, "baseline-"); err != nil {
			return nil, err
		}
		if err := start(s, ctx); err != nil {
			s.close()
			return nil, err
		}
		return s, nil
	}
}

func (s *baseline) startNull(ctx context.Context) error { return s.startGateway(ctx, null) }

func (s *baseline) startRedis(ctx context.Context) error {
	if err := s.addRedis("redis", "role:master", "--appendonly", "no"); err != nil {
		return err
	}
	return s.startGateway(ctx, plainRedis)
}

func (s *baseline) startDurableRedis(ctx context.Context) error {
	synced := []string{"--appendonly", "yes", "--appendfsync", "always", "--repl-diskless-sync", "no"}
	if err := s.addRedis("primary", "connected_slaves:2", synced...); err != nil {
		return err
	}
	host, port, _ := strings.Cut(s.store[0].address, ":")
	for _, name := range []string{"replica-1", "replica-2"} {
		if err := s.addRedis(name, "master_link_status:up", slices.Concat(synced, []string{"--replicaof", host, port})...); err != nil {
			return err
		}
	}
	return s.startGateway(ctx, durableRedis)
}

// addRedis adds a server that is ready once its INFO has the given line.
func (s *baseline) addRedis(name, readyLine string, flags ...string) error {
	address, err := s.ports.Address()
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(address)
	dir := filepath.Join(s.dir, name)
	s.store = append(s.store, &server{
		name: name, address: address,
		command: slices.Concat([]string{"redis-server", "--bind", host, "--port", port, "--dir", dir, "--save", ""}, flags),
		ready: func(ctx context.Context) error {
			info, err := output(ctx, "redis-cli", "-h", host, "-p", port, "INFO")
			if err == nil && (!strings.Contains(info, readyLine) || !strings.Contains(info, "aof_rewrite_in_progress:0")) {
				err = errors.New("its INFO lacks " + readyLine + ", or it is rewriting its file")
			}
			return err
		},
	})
	return os.Mkdir(dir, 0o700)
}

// startEtcd sets the heartbeat to a tenth of the timeout, as both etcd's defaults
// and dibs have it.
func (s *baseline) startEtcd(ctx context.Context, timeout time.Duration) error {
	var members []string
	for i := range 3 {
		client, err1 := s.ports.Address()
		peer, err2 := s.ports.Address()
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		name, clientURL, peerURL := "etcd-"+strconv.Itoa(i+1), "http://"+client, "http://"+peer
		members = append(members, name+"="+peerURL)
		s.store = append(s.store, &server{
			name: name, address: client,
			command: []string{
				"etcd", "--name", name, "--data-dir", filepath.Join(s.dir, name), "--logger", "zap", "--log-level", "error", "--pre-vote",
				"--listen-client-urls", clientURL, "--advertise-client-urls", clientURL,
				"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL,
				"--election-timeout", fmt.Sprint(timeout.Milliseconds()), "--heartbeat-interval", fmt.Sprint(timeout.Milliseconds() / 10),
			},
			ready: serves(clientURL + "/health"),
		})
	}
	for _, member := range s.store {
		member.command = append(member.command, "--initial-cluster", strings.Join(members, ","))
	}
	return s.startGateway(ctx, stockEtcd)
}

func serves(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := get(ctx, url)
		return err
	}
}

// startGateway starts the store, and then the gateway.
func (s *baseline) startGateway(ctx context.Context, kind string) error {
	address, err := s.ports.Address()
	if err != nil {
		return err
	}
	s.decides = kind != null
	s.gateway = &server{name: "gateway", address: address, command: []string{s.program, address, kind}, ready: serves("http://" + address + "/readyz")}
	for _, member := range s.store {
		s.gateway.command = append(s.gateway.command, member.address)
	}
	if err := s.revive(ctx); err != nil {
		return err
	}
	return s.start(ctx, s.gateway)
}

func (s *baseline) revive(ctx context.Context) error { return s.start(ctx, s.store...) }

// start starts those servers that are not running, and waits for all.
func (s *baseline) start(ctx context.Context, servers ...*server) error {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	for _, v := range servers {
		if v.process.Running() {
			continue
		}
		cmd := exec.Command(v.command[0], v.command[1:]...)
		cmd.Env, cmd.Stdout, cmd.Stderr = rig.CleanEnv(), log, log
		if v.process, err = rig.Spawn(cmd); err != nil {
			return fmt.Errorf("%w; install it, or leave this system out with -systems", err)
		}
	}
	for _, v := range servers {
		if err := rig.Poll(ctx, rig.Patience, func() error { return v.ready(ctx) }); err != nil {
			said, _ := os.ReadFile(log.Name()) // only to explain
			return fmt.Errorf("start %s: %w\n%s", v.name, err, said)
		}
	}
	return nil
}

// leader is for etcd alone.
func (s *baseline) leader(ctx context.Context) (leader *rig.Process, targets []string, err error) {
	err = rig.Poll(ctx, rig.Patience, func() error {
		for _, member := range s.store {
			if leads, err := metric(ctx, member.address, "etcd_server_is_leader"); err != nil || leads == 1 {
				leader = member.process
				return err
			}
		}
		return errors.New("no member leads")
	})
	return leader, s.targets(), err
}

func (s *baseline) targets() []string { return []string{s.gateway.address} }

func (s *baseline) processes(context.Context) ([]process, error) {
	all := []process{{role: s.gateway.name, Process: s.gateway.process}}
	for _, member := range s.store {
		all = append(all, process{role: member.name, Process: member.process})
	}
	return all, nil
}

func (s *baseline) check(_ context.Context, replies []reply) error {
	if !s.decides {
		return checkAllSay(replies, saysWon)
	}
	_, err := checkRaces(replies)
	return err
}

func (s *baseline) close() {
	if s.gateway != nil {
		s.gateway.process.Kill()
	}
	for _, member := range s.store {
		member.process.Kill()
	}
	s.ports.Release()
	os.RemoveAll(s.dir)
}
