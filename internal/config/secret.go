package config

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"
)

const redacted = "[redacted]"

// Secret is a string that cannot be printed, logged or encoded by accident.
type Secret struct {
	// A pointer, because fmt bypasses the methods of a value that it reaches
	// through an unexported field, and then shows only the address.
	value *string
}

// NewSecret wraps s.
func NewSecret(s string) Secret { return Secret{value: &s} }

// Reveal returns the secret itself.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return *s.value
}

// IsZero reports whether the secret is unset.
func (s Secret) IsZero() bool { return s.Reveal() == "" }

// Format hides the secret from every fmt verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText hides the secret from encoders and from slog.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// placeholder is a whole value in the way of a shell, of Windows or of a
// template: $NAME, $(command), %NAME% or {{name}}.
var placeholder = regexp.MustCompile(`^(\$[A-Z_][A-Z0-9_]*|\$\(.+\)|%[A-Z_][A-Z0-9_]*%|\{\{.+\}\})$`)

// secret reads key, or the file that key_file names.
func (t *table) secret(key string, want shape) Secret {
	fileKey := key + "_file"
	inline, inFile := t.has(key), t.has(fileKey)
	var value, at string
	var ok bool
	switch {
	case inline && inFile:
		t.fail(fileKey, "give either %s or %s, not both", key, fileKey)
	case inline:
		at = key
		value, ok = get[string](t, key, want.expected+", in quotes")
	case inFile:
		at = fileKey
		value, ok = t.secretFile(fileKey)
	}
	if !ok {
		return Secret{}
	}
	unexpanded := inline && (variable.MatchString(value) || placeholder.MatchString(value))
	switch fits := want.matches(value); {
	case !fits && unexpanded:
		t.fail(at, "expected %s; %s, so name a file that holds the value in %s", want.expected, noVariables, fileKey)
		return Secret{}
	case !fits:
		t.fail(at, "expected %s; this one has %s", want.expected, cmp.Or(invisibleIn(value), fmt.Sprintf("%d characters", len([]rune(value)))))
		return Secret{}
	case unexpanded:
		t.warn(at, "%s, so this very text is the secret; name a file that holds the value in %s", noVariables, fileKey)
	}
	t.record(key, value, "")
	return NewSecret(value)
}

func (t *table) secretFile(key string) (string, bool) {
	path := t.path(key, "")
	if path == "" {
		return "", false
	}
	data, err := readText(path)
	if err != nil {
		t.fail(key, "%v", err)
		return "", false
	}
	if !utf8.Valid(data) {
		t.fail(key, "%s %s", path, notUTF8)
		return "", false
	}
	return strings.TrimSpace(string(data)), true
}

func (t *table) requiredSecret(key string, want shape) Secret {
	if !t.has(key) && !t.has(key+"_file") {
		t.fail(key, "missing; expected %s, or a file holding it in %s_file", want.expected, key)
	}
	return t.secret(key, want)
}

// rotating reads key and, while a rotation is under way, previous_key.
func (t *table) rotating(key string, want shape) []Secret {
	secrets := []Secret{t.requiredSecret(key, want)}
	if previous := t.secret("previous_"+key, want); !previous.IsZero() {
		secrets = append(secrets, previous)
	}
	return secrets
}
