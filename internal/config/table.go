package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// table reads typed values from one TOML table. A bad value is recorded as a
// fault and read as the default, so that one pass finds every fault. The keys
// that were asked for are the known ones.
type table struct {
	doc    *document
	name   string
	values map[string]any
	known  []string
}

func (d *document) open(name string, values map[string]any) *table {
	t := &table{doc: d, name: name, values: values}
	d.tables = append(d.tables, t)
	return t
}

func (t *table) fail(key, format string, args ...any) {
	t.doc.faults = append(t.doc.faults, t.doc.fault(join(t.name, key), fmt.Sprintf(format, args...)))
}

func (t *table) has(key string) bool {
	if !slices.Contains(t.known, key) {
		t.known = append(t.known, key)
	}
	_, ok := t.values[key]
	return ok
}

func (t *table) warn(key, format string, args ...any) {
	t.doc.warnings = append(t.doc.warnings, t.doc.fault(join(t.name, key), fmt.Sprintf(format, args...)))
}

func (t *table) require(key, expected string) {
	if !t.has(key) {
		t.fail(key, "missing; expected %s", expected)
	}
}

func (t *table) rejectUnknown() {
	for _, key := range slices.Sorted(maps.Keys(t.values)) {
		if slices.Contains(t.known, key) {
			continue
		}
		if top := t.doc.tables[0]; t != top && slices.Contains(top.known, key) {
			t.fail(key, "unknown key here; move it to the top of the file, above the first [section]")
		} else {
			t.fail(key, "unknown key; expected one of %s", strings.Join(t.known, ", "))
		}
	}
}

// get returns the value of key, if it is there and has the right type.
func get[T any](t *table, key, expected string) (value T, ok bool) {
	if !t.has(key) {
		return value, false
	}
	if value, ok = t.values[key].(T); !ok {
		t.fail(key, "expected %s", expected)
	}
	return value, ok
}

// list is nil only if key is absent: a client with no list of apps may use them
// all, and one with an empty list may use none.
func list[T any](t *table, key, expected string) []T {
	items, ok := get[[]any](t, key, expected)
	if !ok {
		return nil
	}
	values := []T{}
	for _, item := range items {
		value, ok := item.(T)
		if !ok {
			t.fail(key, "expected %s", expected)
			return nil
		}
		values = append(values, value)
	}
	return values
}

// sub opens a table within t, which is empty if it is absent.
func (t *table) sub(key string) *table {
	values, _ := get[map[string]any](t, key, "a table")
	return t.doc.open(join(t.name, key), values)
}

func (t *table) text(key, fallback string, want shape) string {
	value, ok := get[string](t, key, want.expected+", in quotes")
	if !ok {
		value = fallback
	} else if !want.matches(value) {
		if stray := invisibleIn(value); stray != "" {
			want.expected += "; this one has " + stray
		}
		if variable.MatchString(value) {
			want.expected += "; " + noVariables
		} else if want.isURL && strings.Contains(value, "@") {
			want.expected += "; " + encodePassword
		}
		t.fail(key, "expected %s", want.expected)
		value = fallback
	} else if !want.isFree && variable.MatchString(value) {
		t.warn(key, "%s; write the value itself", noVariables)
	}
	t.record(key, value, fallback)
	return value
}

func (t *table) requiredText(key string, want shape) string {
	t.require(key, want.expected)
	return t.text(key, "", want)
}

func (t *table) texts(key string, want shape) []string {
	values := list[string](t, key, `a list of strings, such as ["a", "b"]`)
	for _, value := range values {
		if !want.matches(value) {
			t.fail(key, "%q: expected %s", value, want.expected)
		}
	}
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	t.record(key, sorted, []string(nil))
	return values
}

func (t *table) integer(key string, fallback, least, most int64) int64 {
	expected := fmt.Sprintf("a whole number from %d to %d", least, most)
	value, ok := get[int64](t, key, expected+", without quotes")
	if !ok {
		value = fallback
	} else if value < least || value > most {
		t.fail(key, "expected %s, not %d", expected, value)
	}
	t.record(key, value, fallback)
	return value
}

func (t *table) boolean(key string, fallback bool) bool {
	value, ok := get[bool](t, key, "true or false")
	if !ok {
		value = fallback
	}
	t.record(key, value, fallback)
	return value
}

func (t *table) numbers(key string) []int64 {
	values := list[int64](t, key, "a list of numbers, such as [2, 5]")
	t.record(key, values, []int64(nil))
	return values
}

func (t *table) duration(key string, fallback, least, most time.Duration) time.Duration {
	expected := fmt.Sprintf(`a duration from %q to %q (units: ms, s, m, h, d)`, formatDuration(least), formatDuration(most))
	value := fallback
	if text, ok := get[string](t, key, expected); ok {
		var err error
		if value, err = parseDuration(text); err != nil || value < least || value > most {
			t.fail(key, "expected %s, not %q", expected, text)
		}
	}
	t.record(key, value, fallback)
	return value
}

const day = 24 * time.Hour

// parseDuration is time.ParseDuration with days: "400d", "1d12h".
func parseDuration(s string) (time.Duration, error) {
	count, rest, ok := strings.Cut(s, "d")
	if !ok {
		return time.ParseDuration(s)
	}
	days, err := strconv.ParseUint(count, 10, 16)
	if err != nil || rest == "" {
		return time.Duration(days) * day, err
	}
	extra, err := time.ParseDuration(rest)
	return time.Duration(days)*day + extra, err
}

func formatDuration(d time.Duration) string {
	switch {
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return d.String()
}

// path reads a file's name, which is relative to the config file.
func (t *table) path(key, fallback string) string {
	const expected = "a path, in quotes"
	path, ok := get[string](t, key, expected)
	if !ok {
		path = fallback
	} else if path == "" {
		t.fail(key, "expected %s", expected)
	}
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(t.doc.path), path)
}
