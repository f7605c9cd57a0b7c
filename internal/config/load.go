package config

import (
	"cmp"
	"crypto/x509"
	"errors"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // on-prem hosts often have no zone files
)

// Load reads and checks the file at path. Its error joins one *Error for each
// fault.
func Load(path string) (*Config, error) {
	top, err := parse(path)
	if err != nil {
		return nil, err
	}
	c := read(top)
	if err := top.doc.err(); err != nil {
		return nil, err
	}
	top.doc.tables = nil
	return c, nil
}

// read leaves its faults in the document.
func read(top *table) *Config {
	c := &Config{Path: top.doc.path, doc: top.doc}
	c.readAddresses(top)
	c.readAccess(top)
	c.readNode(top)
	c.readSections(top)
	for _, t := range top.doc.tables {
		t.rejectUnknown()
	}
	c.Warnings = slices.SortedStableFunc(slices.Values(top.doc.warnings), byLine)
	return c
}

// Access is what a client command needs to call a node as its admin.
type Access struct {
	URL   string
	Token Secret
	Roots *x509.CertPool
}

// LoadAccess reads only the API's address and the admin token, so that a
// running node can be asked for help while the rest of its file is wrong.
func LoadAccess(path string) (Access, error) {
	top, err := parse(path)
	if err != nil {
		return Access{}, err
	}
	var c Config
	c.readAddresses(top)
	c.readAccess(top)
	return Access{URL: c.Advertise.API, Token: c.AdminTokens[0], Roots: c.TLS.APIRoots}, top.doc.err()
}

// LoadPeers reads only the addresses of the nodes, and so needs none of the
// secrets that the file names.
func LoadPeers(path string) (map[string]string, error) {
	top, err := parse(path)
	if err != nil {
		return nil, err
	}
	var c Config
	c.readAddresses(top)
	return c.Peers, top.doc.err()
}

// Fault blames a key, such as "alerts.prod.title", for a fault that only the
// part using the value could find.
func (c *Config) Fault(key, message string) error { return c.doc.fault(key, message) }

// CheckName checks the name of a node or a section. Names appear in URLs,
// folder names and metric labels.
func CheckName(name string) error {
	if want := nameShape(); !want.matches(name) {
		return errors.New("expected " + want.expected)
	}
	return nil
}

func nameShape() shape {
	return pattern(`[A-Za-z0-9][A-Za-z0-9_-]*`, "a name of up to 63 letters, digits, '-' and '_'").sized(1, 63)
}

func (c *Config) readAddresses(top *table) {
	c.Name = top.requiredText("name", nameShape())
	top.require("peers", `each node's address, such as peers.n1 = "10.0.0.1:8472"`)
	peers := top.sub("peers")
	c.Peers = map[string]string{}
	owners := map[string]string{}
	for _, name := range peers.names() {
		addr := peers.text(name, "", hostPort(true))
		if other, taken := owners[addr]; taken && addr != "" {
			peers.fail(name, "has the address of %s; each node needs its own", other)
		}
		c.Peers[name], owners[addr] = addr, name
	}
	own, listed := c.Peers[c.Name]
	if !listed && c.Name != "" && top.has("peers") {
		top.fail("peers", "expected an entry for this node, %s", c.Name)
	}

	host, _, _ := net.SplitHostPort(own)
	listen := top.sub("listen")
	c.Listen = Listen{
		Callback: listen.text("callback", net.JoinHostPort(host, strconv.Itoa(CallbackPort)), hostPort(false)),
		API:      listen.text("api", net.JoinHostPort(host, strconv.Itoa(APIPort)), hostPort(false)),
		Peer:     listen.text("peer", own, hostPort(false)),
	}
	if c.Listen.API == c.Listen.Callback || c.Listen.Peer == c.Listen.Callback || c.Listen.Peer == c.Listen.API {
		top.fail("listen", "callback, api and peer each need a port of their own")
	}

	certs := top.sub("tls")
	c.TLS.Callback = readKeyPair(certs.sub("callback"))
	api := certs.sub("api")
	c.TLS.API = readKeyPair(api)
	c.TLS.APIRoots = api.roots()
	peer := certs.sub("peer")
	c.TLS.Peer = KeyPair{
		CertFile: peer.path("cert_file", NodeCertFile),
		KeyFile:  peer.path("key_file", NodeKeyFile),
	}
	c.TLS.PeerCAFile = peer.path("ca_file", CACertFile)

	advertise := top.sub("advertise")
	c.Advertise = Advertise{
		API:  strings.TrimRight(advertise.text("api", c.apiURL(host), httpURL()), "/"),
		Peer: advertise.text("peer", own, hostPort(true)),
	}
}

// apiURL is where the API listens, with ownHost in place of a wildcard.
func (c *Config) apiURL(ownHost string) string {
	host, port, _ := net.SplitHostPort(c.Listen.API)
	if isWildcard(host) {
		host = ownHost
	}
	if c.TLS.API.Enabled() {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}

func readKeyPair(t *table) KeyPair {
	if t.has("cert_file") || t.has("key_file") {
		t.require("cert_file", "the path of a PEM certificate")
		t.require("key_file", "the path of the certificate's PEM key")
	}
	return KeyPair{CertFile: t.path("cert_file", ""), KeyFile: t.path("key_file", "")}
}

func (c *Config) readAccess(top *table) {
	c.AdminTokens = top.rotating("admin_token", bearerShape())
}

func bearerShape() shape {
	return pattern(`[!-~]+`, "a token of 8 to 512 ASCII characters, without spaces").sized(8, 512)
}

func (c *Config) readNode(top *table) {
	c.DataDir = top.path("data_dir", defaultDataDir(c.Path))

	c.Language = top.text("language", "zh", oneOf("zh", "en"))
	c.TimeZone, _ = time.LoadLocation(top.text("time_zone", "Asia/Shanghai", shape{
		expected: `a time zone such as "Asia/Shanghai" or "UTC"`,
		matches: func(s string) bool {
			_, err := time.LoadLocation(s)
			// "Local" could differ between the nodes that draw one card.
			return err == nil && s != "" && s != "Local"
		},
	}))
	c.Retention = top.duration("retention", 400*day, time.Second, 36500*day)
	c.MaxBacklog = int(top.integer("max_backlog", 200_000, 1, 100_000_000))
	c.DiskReserve = top.integer("disk_reserve_mib", 0, 16, 1_000_000_000) << 20

	raft := top.sub("raft")
	c.Raft = Raft{
		ElectionTimeout: raft.duration("election_timeout", 0, 50*time.Millisecond, 10*time.Second),
		KeepEntries:     int(raft.integer("keep_entries", 0, 16, 10_000_000)),
		CompareEvery:    raft.duration("compare_every", 0, time.Second, 366*day),
	}

	log := top.sub("log")
	levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
	c.Log = Log{
		Level:  levels[log.text("level", "info", oneOf("debug", "info", "warn", "error"))],
		Format: log.text("format", "text", oneOf("text", "json")),
	}

	if top.has("backup") {
		backup := top.sub("backup")
		backup.require("dir", "the folder that backups go to")
		c.Backup = Backup{
			Dir:   backup.path("dir", ""),
			Every: backup.duration("every", day, time.Second, 366*day),
			Keep:  int(backup.integer("keep", 7, 1, 10_000)),
		}
	}
}

// defaultDataDir gives a packaged node the same folder with systemd and without,
// so that 'dibs recover' finds it from a shell.
func defaultDataDir(configPath string) string {
	// systemd separates several state directories with colons.
	state, _, _ := strings.Cut(os.Getenv("STATE_DIRECTORY"), string(filepath.ListSeparator))
	if configPath == InstalledPath {
		return cmp.Or(state, installedData)
	}
	return cmp.Or(state, "data")
}

// names lists the keys of a table whose keys the operator chooses.
func (t *table) names() []string {
	names := slices.Sorted(maps.Keys(t.values))
	for _, name := range names {
		if err := CheckName(name); err != nil {
			t.fail(name, "%v", err)
		}
	}
	return names
}
