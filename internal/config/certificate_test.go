package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// authority makes a self-signed certificate, and its two files as Notepad would
// save them: with a byte-order mark, CRLF and no final newline.
func authority(t *testing.T, name string) (cert *x509.Certificate, certText, keyText string) {
	t.Helper()
	public, private, err1 := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	der, err2 := x509.CreateCertificate(rand.Reader, template, template, public, private)
	cert, err3 := x509.ParseCertificate(der)
	key, err4 := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		t.Fatal(err)
	}
	notepad := func(kind string, der []byte) string {
		text := strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
		return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	}
	return cert, notepad("CERTIFICATE", der), notepad("PRIVATE KEY", key)
}

func TestLoad_TrustsEveryAuthorityOfABundle(t *testing.T) {
	dir := t.TempDir()
	first, firstText, _ := authority(t, "first")
	second, secondText, _ := authority(t, "second")
	stranger, _, _ := authority(t, "stranger")
	write(t, dir, "ca.pem", firstText+secondText)
	c := mustLoad(t, dir, sample(t, "adopt", "ca_file = \"ca.pem\"\nadopt"))
	for cert, want := range map[*x509.Certificate]bool{first: true, second: true, stranger: false} {
		_, err := cert.Verify(x509.VerifyOptions{Roots: c.Apps["ops"].Roots})
		equal(t, "trust in "+cert.Subject.CommonName, err == nil, want)
	}

	write(t, dir, "ca.pem", string(first.Raw))
	if _, err := Load(c.Path); err == nil || !strings.Contains(err.Error(), "line 17: apps.ops.ca_file: "+filepath.Join(dir, "ca.pem")) {
		t.Errorf("a binary certificate gave %v", err)
	}
}

func TestKeyPair_LoadsAChainFromWindows(t *testing.T) {
	dir := t.TempDir()
	_, leaf, key := authority(t, "leaf")
	_, issuer, _ := authority(t, "issuer")
	pair, err := KeyPair{CertFile: write(t, dir, "a.crt", leaf+issuer), KeyFile: write(t, dir, "a.key", key)}.Load()
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "certificates", len(pair.Certificate), 2)
}
