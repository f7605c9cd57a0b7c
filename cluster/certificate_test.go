package cluster

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"
)

func TestTLSFiles_AsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	notepad := func(pem []byte) []byte {
		return append([]byte("\ufeff"), bytes.ReplaceAll(bytes.TrimSpace(pem), []byte("\n"), []byte("\r\n"))...)
	}
	other, made := newSite(t).authority, newSite(t).authority
	authority, err := ParseAuthority(notepad(made.CertPEM), notepad(made.KeyPEM))
	check(t, err)
	files := writeTLS(t, authority, "n1", time.Now())
	for _, path := range []string{files.Cert, files.Key} {
		text, err := os.ReadFile(path)
		check(t, err)
		check(t, os.WriteFile(path, notepad(text), 0o600))
	}
	check(t, os.WriteFile(files.CA, slices.Concat(notepad(other.CertPEM), notepad(made.CertPEM)), 0o600))
	check(t, files.Check())

	check(t, os.WriteFile(files.CA, other.CertPEM, 0o600))
	wantError(t, files.Check(), "is not valid under")
	check(t, os.Remove(files.Key))
	wantError(t, files.Check(), files.Key)
}
