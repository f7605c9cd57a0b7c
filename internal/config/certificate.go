package config

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
)

// LoadRoots returns the system's certificate authorities and those of a PEM file.
func LoadRoots(path string) (*x509.CertPool, error) {
	text, err := readPEM(path)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("read the system's certificates: %w", err)
	}
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate; if it is binary, convert it with 'openssl x509 -inform der'", path)
	}
	return roots, nil
}

// Load reads the certificate and its key.
func (k KeyPair) Load() (tls.Certificate, error) {
	cert, err := readPEM(k.CertFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := readPEM(k.KeyFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

// readPEM starts each block on a line of its own. Bundles are made with cat, and
// the decoder silently skips a block that follows a byte-order mark or a file
// with no final newline.
func readPEM(path string) ([]byte, error) {
	text, err := readText(path)
	return []byte(strings.NewReplacer("\ufeff", "", "-----BEGIN", "\n-----BEGIN").Replace(string(text))), err
}

// roots reads ca_file. Nil stands for the system's authorities alone.
func (t *table) roots() *x509.CertPool {
	path := t.path("ca_file", "")
	if path == "" {
		return nil
	}
	roots, err := LoadRoots(path)
	if err != nil {
		t.fail("ca_file", "%v", err)
	}
	return roots
}
