package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// WithPeers returns the text of a file with some peers added or given new addresses. Its
// comments, order and line ends stay as they are.
func WithPeers(path string, peers map[string]string) ([]byte, error) {
	known, err := LoadPeers(path)
	if err != nil {
		return nil, err
	}
	data, err := readText(path)
	if err != nil {
		return nil, err
	}
	text := string(data)
	for _, name := range slices.Sorted(maps.Keys(peers)) {
		if known[name] != peers[name] {
			text = setPeer(text, known, name, peers[name])
			known[name] = peers[name]
		}
	}
	var edited struct{ Peers map[string]string }
	if err := toml.Unmarshal([]byte(text), &edited); err != nil || !maps.Equal(edited.Peers, known) {
		return nil, &Error{File: path, Key: "peers", Message: errPeersLayout.Error()}
	}
	return []byte(text), nil
}

var errPeersLayout = errors.New(`cannot be added to as it is written; give each peer a line such as peers.n1 = "10.0.0.1:8472"`)

// setPeer finds the peers by their addresses, and writes a new one as the last is written.
func setPeer(text string, known map[string]string, name, address string) string {
	entry := func(name string) []int {
		pattern := `(?m)^[^#\n]*?((?:peers\s*\.\s*)?)["']?` + regexp.QuoteMeta(name) + `["']?\s*=\s*(["']` + regexp.QuoteMeta(known[name]) + `["'])`
		return regexp.MustCompile(pattern).FindStringSubmatchIndex(text)
	}
	if at := entry(name); known[name] != "" && at != nil {
		return text[:at[4]] + strconv.Quote(address) + text[at[5]:]
	}
	last := make([]int, 6)
	for other := range known {
		if at := entry(other); at != nil && at[1] > last[1] {
			last = at
		}
	}
	added := fmt.Sprintf("%s%s = %q", text[last[2]:last[3]], name, address)
	if strings.Contains(text[last[0]:last[1]], "{") {
		return text[:last[1]] + ", " + added + text[last[1]:]
	}
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	end := last[1] + strings.IndexAny(text[last[1]:]+"\n", "\r\n")
	return text[:end] + newline + added + text[end:]
}
