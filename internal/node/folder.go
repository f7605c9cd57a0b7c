package node

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"dibs/cluster"
	"dibs/internal/config"
)

// CAKeyFile lies at the top of a cluster's folder, and in no node's.
const CAKeyFile = "ca.key"

// Place says where a node will run.
type Place struct {
	Name, Host                      string
	CallbackPort, APIPort, PeerPort int
}

// CallbackAddress is where the node will listen for WeCom.
func (p Place) CallbackAddress() string { return p.address(p.CallbackPort) }

// APIAddress is where the node will serve the API and the console.
func (p Place) APIAddress() string { return p.address(p.APIPort) }

// PeerAddress is where the node will listen for the other nodes.
func (p Place) PeerAddress() string { return p.address(p.PeerPort) }

func (p Place) address(port int) string { return net.JoinHostPort(p.Host, strconv.Itoa(port)) }

// Folder is a directory that holds a cluster's CA and admin token, and one
// folder for each node, ready to be copied to its machine.
type Folder string

// ConfigPath is the config file of the named node.
func (f Folder) ConfigPath(name string) string { return f.path(name, config.FileName) }

func (f Folder) path(elem ...string) string {
	return filepath.Join(append([]string{string(f)}, elem...)...)
}

// file is one file to be written into a Folder.
type file struct {
	path string
	data []byte
	mode fs.FileMode
}

// Create writes a new cluster. It overwrites nothing.
func (f Folder) Create(places []Place) error {
	if _, err := os.Lstat(f.path(CAKeyFile)); err == nil {
		return fmt.Errorf("%s already holds a cluster; use --add for more nodes, --renew for new certificates, or another --out", f)
	}
	ca, err := cluster.NewAuthority(time.Now())
	if err != nil {
		return err
	}
	token := []byte(rand.Text() + "\n")
	files, err := f.nodeFiles(ca, token, map[string]string{}, places)
	if err != nil {
		return err
	}
	return createAll(append(files,
		file{f.path(CAKeyFile), ca.KeyPEM, 0o600},
		file{f.path(config.CACertFile), ca.CertPEM, 0o644},
		file{f.path(config.AdminTokenFile), token, 0o600},
	))
}

// Add writes folders for more nodes of the same cluster, and lists them in the older
// nodes' files. Reinstalled from a file that lists no other, a node could found a cluster.
func (f Folder) Add(places []Place) error {
	ca, err := f.authority()
	if err != nil {
		return err
	}
	token, err := os.ReadFile(f.path(config.AdminTokenFile))
	if err != nil {
		return err
	}
	names, err := f.Nodes()
	if err != nil {
		return err
	}
	peers := map[string]string{}
	for _, name := range names {
		theirs, err := config.LoadPeers(f.ConfigPath(name))
		if err != nil {
			return err
		}
		if slices.ContainsFunc(places, func(p Place) bool { return p.Name == name }) {
			return fmt.Errorf("%s already exists; to give %s a new address, move that folder away first", f.path(name), name)
		}
		// A node's own file is the best witness of its address.
		peers[name] = theirs[name]
	}
	files, err := f.nodeFiles(ca, token, peers, places)
	if err != nil {
		return err
	}
	var older []file
	for _, name := range names {
		text, err := config.WithPeers(f.ConfigPath(name), peers)
		if err != nil {
			return err
		}
		older = append(older, file{path: f.ConfigPath(name), data: text})
	}
	if err := createAll(files); err != nil {
		return err
	}
	for _, file := range older {
		// In place, so that the file keeps its owner and its mode.
		if err := os.WriteFile(file.path, file.data, 0); err != nil {
			return err
		}
	}
	return nil
}

// Renew replaces the certificates and keys of the named nodes.
func (f Folder) Renew(names []string) error {
	ca, err := f.authority()
	if err != nil {
		return err
	}
	var files []file
	for _, name := range names {
		if _, err := os.Stat(f.ConfigPath(name)); err != nil {
			return fmt.Errorf("%s has no node %s: %w", f, name, err)
		}
		pair, err := f.issue(ca, name)
		if err != nil {
			return err
		}
		files = append(files, pair...)
	}
	for _, file := range files {
		if err := os.WriteFile(file.path, file.data, file.mode); err != nil {
			return err
		}
	}
	return nil
}

// Nodes lists the nodes that have a folder, in order. There is at least one.
func (f Folder) Nodes() ([]string, error) {
	entries, err := os.ReadDir(string(f))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if _, err := os.Stat(f.ConfigPath(entry.Name())); err == nil && config.CheckName(entry.Name()) == nil {
			names = append(names, entry.Name())
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s holds no node's folder; copy those of the running nodes back into it", f)
	}
	return names, nil
}

func (f Folder) authority() (*cluster.Authority, error) {
	key, err := os.ReadFile(f.path(CAKeyFile))
	if err != nil {
		return nil, fmt.Errorf("%w; --out must be the folder that 'dibs init' first wrote, with the CA's key in it", err)
	}
	cert, err := os.ReadFile(f.path(config.CACertFile))
	if err != nil {
		return nil, err
	}
	return cluster.ParseAuthority(cert, key)
}

func (f Folder) issue(ca *cluster.Authority, name string) ([]file, error) {
	cert, key, err := ca.Issue(name, time.Now())
	return []file{{f.path(name, config.NodeCertFile), cert, 0o644}, {f.path(name, config.NodeKeyFile), key, 0o600}}, err
}

// nodeFiles makes the files of the nodes at places, which join peers.
func (f Folder) nodeFiles(ca *cluster.Authority, token []byte, peers map[string]string, places []Place) ([]file, error) {
	users := map[string]string{}
	for name, addr := range peers {
		users[addr] = name
	}
	for _, p := range places {
		if _, taken := peers[p.Name]; taken {
			return nil, fmt.Errorf("two nodes are named %s", p.Name)
		}
		peers[p.Name] = p.PeerAddress()
		for _, addr := range []string{p.CallbackAddress(), p.APIAddress(), p.PeerAddress()} {
			if other, taken := users[addr]; taken {
				return nil, fmt.Errorf("%s and %s would both listen on %s; give other ports, as in %s=%s", other, p.Name, addr, p.Name, p.address(p.CallbackPort+10))
			}
			users[addr] = p.Name
		}
	}
	var files []file
	for _, p := range places {
		pair, err := f.issue(ca, p.Name)
		if err != nil {
			return nil, err
		}
		files = append(append(files, pair...),
			file{f.ConfigPath(p.Name), configText(p, peers), 0o600},
			file{f.path(p.Name, config.CACertFile), ca.CertPEM, 0o644},
			file{f.path(p.Name, config.AdminTokenFile), token, 0o600},
		)
	}
	return files, nil
}

// configText opens no [section], so that anything may be appended to it.
func configText(p Place, peers map[string]string) []byte {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(peers)) {
		fmt.Fprintf(&lines, "peers.%s = %q\n", name, peers[name])
	}
	return fmt.Appendf(nil, `# A dibs node. Paths are relative to this file, and docs/config.md has every key.
# After a change: systemctl reload dibs (or send SIGHUP).
name = %q
admin_token_file = %q

listen.callback = %q  # for WeCom
listen.api = %q  # API, console and metrics

# Every node of the cluster, this one included.
%s
# What follows must be the same on every node; 'dibs doctor' compares them.
# Any secret may be kept in a file instead: secret_file = "ops.secret".
#
# language = "zh"
# time_zone = "Asia/Shanghai"
# retention = "400d"
#
# [apps.ops]          # its callbacks arrive at /callback/ops
# corp_id = "..."     # 企业ID
# agent_id = 1000017  # AgentId
# secret = "..."      # Secret
# token = "..."       # 接收消息: Token
# aes_key = "..."     # 接收消息: EncodingAESKey

`, p.Name, config.AdminTokenFile, p.CallbackAddress(), p.APIAddress(), lines.String())
}

// createAll writes nothing if any of the files exists.
func createAll(files []file) error {
	for _, file := range files {
		if _, err := os.Lstat(file.path); err == nil {
			return fmt.Errorf("%s already exists, and init overwrites nothing; choose another --out", file.path)
		}
	}
	for _, file := range files {
		if err := os.MkdirAll(filepath.Dir(file.path), 0o700); err != nil {
			return err
		}
		out, err := os.OpenFile(file.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, file.mode)
		if err != nil {
			return err
		}
		_, err = out.Write(file.data)
		if err := errors.Join(err, out.Close()); err != nil {
			return err
		}
	}
	return nil
}
