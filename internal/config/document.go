package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// Error is one fault in the file.
type Error struct {
	File    string
	Line    int    // 0 if no line is to blame
	Key     string // such as "apps.ops.aes_key"; empty for a fault of syntax
	Message string
}

func (e *Error) Error() string {
	where := e.File
	if e.Line > 0 {
		where += fmt.Sprintf(", line %d", e.Line)
	}
	if e.Key != "" {
		where += ": " + e.Key
	}
	return where + ": " + e.Message
}

// document is a parsed file, and the faults found in it so far.
type document struct {
	path     string
	lines    map[string]int    // by full key
	values   map[string]string // by full key: what Fingerprint covers
	tables   []*table          // all that were opened
	faults   []*Error
	warnings []*Error
}

// parse reads the file at path and returns its top level.
func parse(path string) (*table, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	data, err := readText(path)
	if errors.Is(err, os.ErrPermission) {
		return nil, &Error{File: path, Message: "cannot be read by this user, since it holds secrets; use sudo"}
	} else if err != nil {
		return nil, &Error{File: path, Message: "cannot be read: " + err.Error()}
	}
	if !utf8.Valid(data) {
		return nil, &Error{File: path, Message: notUTF8}
	}
	// Multi-line strings would otherwise keep their carriage returns.
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))

	var top map[string]any
	if err := toml.Unmarshal(data, &top); err != nil {
		return nil, syntaxError(path, data, err)
	}
	d := &document{path: path, lines: keyLines(data), values: map[string]string{}}
	return d.open("", top), nil
}

func syntaxError(path string, data []byte, err error) *Error {
	fault := &Error{File: path, Message: "not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: ")}
	syntax, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fault
	}
	var column int
	fault.Line, column = syntax.Position()
	// A Chinese keyboard's quotes and spaces look right, and the parser would
	// name only their first byte.
	if r, _ := utf8.DecodeRune(bytes.SplitAfter(data, []byte("\n"))[fault.Line-1][column-1:]); r > unicode.MaxASCII && r != utf8.RuneError {
		fault.Message = fmt.Sprintf("not valid TOML: %+q (%c) can stand only inside plain quotes; retype it on an English keyboard layout", r, r)
	}
	return fault
}

// fault blames key, at its own line or, if it is absent, at its table's.
func (d *document) fault(key, message string) *Error {
	at := key
	for d.lines[at] == 0 && at != "" {
		at = at[:max(strings.LastIndexAny(at, ".["), 0)]
	}
	return &Error{File: d.path, Line: d.lines[at], Key: key, Message: message}
}

// err joins the faults, in the order of the file.
func (d *document) err() error {
	slices.SortStableFunc(d.faults, byLine)
	errs := make([]error, len(d.faults))
	for i, fault := range d.faults {
		errs[i] = fault
	}
	return errors.Join(errs...)
}

func byLine(a, b *Error) int { return cmp.Compare(a.Line, b.Line) }

// keyLines finds the line of every key in a valid document.
func keyLines(data []byte) map[string]int {
	x := lineIndex{data: data, lines: map[string]int{}, line: 1}
	var p unstable.Parser
	p.Reset(data)
	section, elements := "", map[string]int{}
	for p.NextExpression() {
		switch n := p.Expression(); n.Kind {
		case unstable.Table:
			section = x.key("", n)
		case unstable.ArrayTable:
			array := x.key("", n)
			section = element(array, elements[array])
			elements[array]++
			x.lines[section] = x.line
		case unstable.KeyValue:
			x.value(x.key(section, n), n.Value())
		}
	}
	return x.lines
}

// lineIndex counts lines as it is shown the keys of a document in order.
type lineIndex struct {
	data         []byte
	lines        map[string]int
	offset, line int
}

func (x *lineIndex) key(full string, n *unstable.Node) string {
	for parts := n.Key(); parts.Next(); {
		part := parts.Node()
		x.line += bytes.Count(x.data[x.offset:part.Raw.Offset], []byte("\n"))
		x.offset = int(part.Raw.Offset)
		full = join(full, string(part.Data))
		if x.lines[full] == 0 {
			x.lines[full] = x.line
		}
	}
	return full
}

func (x *lineIndex) value(full string, n *unstable.Node) {
	children := n.Children()
	for i := 0; children.Next(); i++ {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			x.value(x.key(full, child), child.Value())
		} else {
			x.value(element(full, i), child)
		}
	}
}

func join(table, key string) string {
	if table == "" {
		return key
	}
	return table + "." + key
}

func element(array string, i int) string { return fmt.Sprintf("%s[%d]", array, i) }

const notUTF8 = "is not UTF-8; save it again in that encoding"

// maxFileSize bounds the config file and each file that it names.
const maxFileSize = 4 << 20

// readText reads a small file, less its byte-order mark.
func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), nil
}
