package config

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Fingerprint holds a digest of each setting that must agree between nodes,
// by its full key.
type Fingerprint map[string]string

// Fingerprint digests the settings by meaning: a secret read from a file
// equals the same one given in place, and a default equals itself spelt out.
// Nodes that compare fingerprints use one salt, made for that comparison and
// never shown, so that a digest is no help in guessing a secret.
func (c *Config) Fingerprint(salt []byte) Fingerprint {
	f := Fingerprint{}
	for key, value := range c.doc.values {
		if mustAgree(key) {
			mac := hmac.New(sha256.New, salt)
			_, _ = io.WriteString(mac, key+"="+value)
			f[key] = hex.EncodeToString(mac.Sum(nil)[:8])
		}
	}
	return f
}

// record enters a value in the fingerprint. One at its default is left out, as
// it is by a node whose release does not know the key yet.
func (t *table) record(key string, value, fallback any) {
	key = join(t.name, key)
	if text := fmt.Sprintf("%#v", value); text != fmt.Sprintf("%#v", fallback) || alwaysRecorded.MatchString(key) {
		t.doc.values[key] = text
	}
}

// alwaysRecorded are the keys that the first release records even at their
// defaults, and so expects of its peers. No key is ever added here.
var alwaysRecorded = regexp.MustCompile(`^(` + strings.Join([]string{
	`language|time_zone|retention|max_backlog|raft\.(election_timeout|keep_entries)`,
	`apps\.[^.]+\.(attempts|retry_for|forward_url|adopt\.(task_prefix|backend))`,
	`bots\.[^.]+\.(attempts|retry_for|url|app)`,
	`backends\.[^.]+\.(attempts|retry_for|timeout)`,
	`feeds\.[^.]+\.(attempts|retry_for|timeout|window)`,
	`alerts\.[^.]+\.(app|bot|title|text|alertmanager_url|silence|(escalate\[\d+\]\.)?to\.(users|departments|tags|everyone))`,
	`clients\.[^.]+\.(apps|bots|backends|alerts)`,
}, "|") + `)$`)

func mustAgree(key string) bool {
	switch top, _, _ := strings.Cut(key, "."); top {
	case "name", "peers", "listen", "advertise", "log", "backup", "disk_reserve_mib":
		return false
	}
	// Each site may have its own way out to WeCom.
	return !strings.HasSuffix(key, ".proxy") && !strings.HasSuffix(key, ".api_url")
}

// Changes names the settings, other than paths, that differ in a later reading
// of the same file.
func (c *Config) Changes(later *Config) []string {
	return Fingerprint(c.doc.values).Diff(later.doc.values)
}

// Diff names the settings that differ, in order. A section that only one side
// has is named once, as a whole.
func (f Fingerprint) Diff(other Fingerprint) []string {
	ours, theirs := f.sections(), other.sections()
	differing := map[string]bool{}
	for _, side := range []Fingerprint{f, other} {
		for key := range side {
			if section := sectionOf(key); ours[section] != theirs[section] {
				differing[section] = true
			} else if f[key] != other[key] {
				differing[key] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(differing))
}

func (f Fingerprint) sections() map[string]bool {
	sections := map[string]bool{}
	for key := range f {
		sections[sectionOf(key)] = true
	}
	return sections
}

// sectionOf cuts "apps.ops.adopt.keys" to "apps.ops".
func sectionOf(key string) string {
	parts := strings.SplitN(key, ".", 3)
	return strings.Join(parts[:min(len(parts), 2)], ".")
}
