package config

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

// manual is docs/config.md: its example, and the rows of its tables by key.
type manual struct {
	t       *testing.T
	example string // the path of a copy
	rows    map[string]row
}

type row struct{ fallback, meaning string }

// The example's own names, which the manual calls NAME.
var (
	toExample = strings.NewReplacer("apps.NAME", "apps.ops", "bots.NAME", "bots.oncall", "backends.NAME", "backends.erp",
		"feeds.NAME", "feeds.audit", "alerts.NAME", "alerts.prod", "clients.NAME", "clients.ci", "peers.NAME", "peers.n1")
	otherPeers = []string{"peers.n2", "peers.n3"}
)

func readManual(t *testing.T) manual {
	text, err := os.ReadFile("../../docs/config.md")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	write(t, dir, AdminTokenFile, "admin-token")
	example := regexp.MustCompile("(?s)```toml\n(.*?)```").FindSubmatch(text)[1]
	m := manual{t, write(t, dir, FileName, string(example)), map[string]row{}}
	for _, cells := range regexp.MustCompile("(?m)^\\| `([a-z].*?)` \\| (.*?) \\| (.*) \\|$").FindAllStringSubmatch(string(text), -1) {
		m.rows[toExample.Replace(cells[1])] = row{cells[2], cells[3]}
	}
	return m
}

// with reads the example with one key set or, for nil, taken out.
func (m manual) with(key string, value any) (*Config, *document) {
	top, err := parse(m.example)
	if err != nil {
		m.t.Fatal(err)
	}
	values, path := top.values, strings.Split(key, ".")
	for _, name := range path[:len(path)-1] {
		if values[name] == nil {
			values[name] = map[string]any{}
		}
		values = values[name].(map[string]any)
	}
	if values[path[len(path)-1]] = value; value == nil {
		delete(values, path[len(path)-1])
	}
	c := read(top)
	c.doc = nil
	return c, top.doc
}

func TestManual_ListsEveryKeyAndNoOther(t *testing.T) {
	m := readManual(t)
	known := map[string]bool{}
	// Some keys are read only beside another.
	for _, beside := range []string{"apps.ops.adopt.keys", "alerts.prod.bot"} {
		_, doc := m.with(beside, "")
		for _, table := range doc.tables {
			for _, key := range table.known {
				known[join(table.name, key)] = true
			}
		}
		for _, table := range doc.tables {
			delete(known, table.name)
		}
	}
	listed := slices.Clone(otherPeers)
	for key, row := range m.rows {
		listed = append(listed, key)
		if dot := strings.LastIndex(key, ".") + 1; strings.Contains(row.meaning, "*Rotating.*") {
			previous := key[:dot] + "previous_" + key[dot:]
			listed = append(listed, key+"_file", previous, previous+"_file")
		} else if strings.Contains(row.meaning, "*Secret.*") {
			listed = append(listed, key+"_file")
		}
	}
	delete(known, "apps.ops.adopt")
	equal(t, "keys", slices.Sorted(slices.Values(listed)), slices.Sorted(maps.Keys(known)))
}

func TestManual_StatesEachDefaultAndLimit(t *testing.T) {
	m := readManual(t)
	plain, doc := m.with("absent", nil)
	if err := doc.err(); err != nil {
		t.Fatalf("the example: %v", err)
	}
	limits := regexp.MustCompile(`from "?(\w+)"? to "?(\w+)`)
	for key, row := range m.rows {
		if literal, ok := strings.CutPrefix(row.fallback, "`"); ok {
			var parsed struct{ V any }
			if err := toml.Unmarshal([]byte("V = "+strings.TrimSuffix(literal, "`")), &parsed); err != nil {
				t.Fatalf("%s: %v", key, err)
			}
			if spelt, doc := m.with(key, parsed.V); doc.err() != nil || !reflect.DeepEqual(spelt, plain) {
				t.Errorf("%s does not default to %s (%v)", key, row.fallback, doc.err())
			}
		}
		if _, doc := m.with(key, nil); row.fallback == "required" && doc.err() == nil && key != "admin_token" {
			t.Errorf("%s is not required", key)
		}
		// A value of no usable type draws out what is expected.
		_, doc := m.with(key, 0.5)
		if found := limits.FindStringSubmatch(fmt.Sprint(doc.err())); found != nil && !strings.Contains(row.meaning, " "+found[1]+" to "+found[2]+".") {
			t.Errorf("%s goes %s, but the manual says: %s", key, found[0], row.meaning)
		}
	}
}
