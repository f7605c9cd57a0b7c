// Package config reads a node's TOML file.
//
// Reading is strict: an unknown key, a bad value or a reference to a section
// that does not exist is an error that names the key, its line and what is
// expected, and all such errors are reported at once. A Config that Load
// returns is complete, with defaults filled in, paths absolute and secrets
// read, and it is never changed afterwards. No error quotes a secret or a URL.
package config

import (
	"crypto/x509"
	"log/slog"
	"time"
)

// Default ports.
const (
	CallbackPort = 8470
	APIPort      = 8471
	PeerPort     = 8472
)

// Names of the files in a node's folder.
const (
	FileName       = "dibs.toml"
	AdminTokenFile = "admin.token"
	CACertFile     = "ca.crt"
	NodeCertFile   = "node.crt"
	NodeKeyFile    = "node.key"
)

// Where the packages keep a node.
const (
	InstalledPath = "/etc/dibs/" + FileName
	installedData = "/var/lib/dibs"
)

// Config is the whole file.
type Config struct {
	Path string // of the file itself

	Name      string
	Peers     map[string]string // each node's name and peer address, this one's included
	DataDir   string
	Listen    Listen
	Advertise Advertise
	TLS       TLS
	Raft      Raft
	Log       Log
	Backup    Backup

	AdminTokens []Secret // the current one, then the previous one if set
	Language    string   // "zh" or "en"
	TimeZone    *time.Location
	Retention   time.Duration
	MaxBacklog  int
	// DiskReserve is in bytes. Zero leaves the choice to the cluster.
	DiskReserve int64

	Apps     map[string]App
	Bots     map[string]Bot
	Backends map[string]Backend
	Feeds    map[string]Feed
	Alerts   map[string]Alert
	Clients  map[string]Client

	// Warnings are about values that are valid, but probably not what was meant.
	// Each Message is the problem, "; " and the cure.
	Warnings []*Error

	doc *document
}

// Listen holds the addresses that the node binds.
type Listen struct {
	Callback, API, Peer string
}

// Advertise holds the addresses by which others reach the node.
type Advertise struct {
	API  string // a base URL
	Peer string // host:port
}

// TLS holds the certificates of the three ports. Only Peer is required.
type TLS struct {
	Callback, API, Peer KeyPair
	APIRoots            *x509.CertPool // what commands trust when they call the API
	PeerCAFile          string
}

// KeyPair names PEM files. It is zero for a port that speaks plain HTTP.
type KeyPair struct {
	CertFile, KeyFile string
}

// Enabled reports whether the port speaks TLS.
func (k KeyPair) Enabled() bool { return k.CertFile != "" }

// Raft tunes the cluster. Zero leaves the choice to it.
type Raft struct {
	ElectionTimeout time.Duration
	KeepEntries     int
	CompareEvery    time.Duration
}

// Log says what is logged, and how.
type Log struct {
	Level  slog.Level
	Format string // "text" or "json"
}

// Backup schedules backups. There are none if Dir is empty.
type Backup struct {
	Dir   string
	Every time.Duration
	Keep  int
}

// Retry bounds the efforts made for one job.
type Retry struct {
	Attempts int           // failures before the job is set aside
	RetryFor time.Duration // how long it waits for an unreachable destination
}

// App is a self-built WeCom app.
type App struct {
	CorpID     string
	AgentID    int64
	Secret     Secret
	Keys       []CallbackKey // the current pair, then the previous one if set
	APIURL     string
	Proxy      string
	Roots      *x509.CertPool
	ForwardURL string
	Adopt      *Adopt
	Retry

	Directory      bool // whether to read it
	DirectoryEvery time.Duration
	DailyLimit     int // messages, one for each person reached; 0 if not known

	PageURL  string // empty if the app has no personal page
	OAuthURL string
	Proof    Proof
}

// Proof is the file with which WeCom checks a trusted domain. It is zero if there is none.
type Proof struct {
	Name, Text string
}

// CallbackKey signs and encrypts an app's callbacks.
type CallbackKey struct {
	Token, AESKey Secret
}

// Adopt says which cards sent by another system are arbitrated.
type Adopt struct {
	Keys       []string
	TaskPrefix string
	Backend    string
}

// Bot is a WeCom smart bot.
type Bot struct {
	BotID  string
	Secret Secret
	URL    string
	Proxy  string
	Roots  *x509.CertPool
	App    string // looks up names; may be empty
	Retry
}

// Endpoint receives signed webhooks.
type Endpoint struct {
	URL     string
	Secrets []Secret // the current one, then the previous one if set
	Timeout time.Duration
	Roots   *x509.CertPool
	Retry
}

// Backend hears the events of the cards that name it.
type Backend struct {
	Endpoint
	Events []string // without the "card." prefix
}

// Feed hears every event of every card.
type Feed struct {
	Endpoint
	Window time.Duration
}

// Alert is a source of Alertmanager or Grafana webhooks.
type Alert struct {
	App, Bot             string // exactly one is set
	To                   Audience
	Escalate             []Escalation
	Title, Text          string // Go templates; empty for the built-in wording
	AlertmanagerURL      string
	Roots                *x509.CertPool
	Silence              time.Duration
	Format               string
	HoldFor, RepeatAfter time.Duration // 0 if not set
}

// Audience is who gets a card.
type Audience struct {
	Users       []string
	Departments []int64
	Tags        []int64
	Everyone    bool
	Chat        string
	Rota        string
}

// Escalation widens the audience of an alert that nobody has acknowledged.
type Escalation struct {
	After time.Duration
	To    Audience // empty to remind those already asked
}

// Client is a caller of the API.
type Client struct {
	Tokens                       []Secret // the current one, then the previous one if set
	Role                         string   // "send", "read" or "admin"
	Apps, Bots, Backends, Alerts []string
}
