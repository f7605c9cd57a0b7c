package cluster

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

const (
	authorityYears = 30
	nodeYears      = 10
	// Machines with no internet often have clocks that disagree.
	backdate = 48 * time.Hour

	// Certificates name no hosts, so a node can move without a new one. Holding
	// one from the cluster's own authority is what makes a peer.
	peerDomain = ".node.dibs"
)

// Authority signs the certificates of one cluster. No running node needs its key.
type Authority struct {
	CertPEM, KeyPEM []byte

	pair tls.Certificate
}

// NewAuthority makes the certificate authority for a new cluster.
func NewAuthority(now time.Time) (*Authority, error) {
	certPEM, keyPEM, err := sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "dibs cluster " + randomID()},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.AddDate(authorityYears, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}, nil)
	if err != nil {
		return nil, err
	}
	return ParseAuthority(certPEM, keyPEM)
}

// ParseAuthority reads back an authority, to add a node or renew a certificate.
func ParseAuthority(certPEM, keyPEM []byte) (*Authority, error) {
	pair, err := tls.X509KeyPair(plainPEM(certPEM), plainPEM(keyPEM))
	if err != nil {
		return nil, fmt.Errorf("read the certificate authority: %w", err)
	}
	if !pair.Leaf.IsCA {
		return nil, errors.New("read the certificate authority: this is a node's certificate, not the authority's")
	}
	return &Authority{CertPEM: certPEM, KeyPEM: keyPEM, pair: pair}, nil
}

// plainPEM undoes what editors and cat do to PEM files: a block counts only at the
// very start of a line.
func plainPEM(text []byte) []byte {
	return []byte(strings.NewReplacer("\ufeff", "", "-----BEGIN", "\n-----BEGIN").Replace(string(text)))
}

// Issue makes a new key and certificate for a node. To renew is to issue again:
// old and new are both valid until they expire.
func (a *Authority) Issue(name string, now time.Time) (certPEM, keyPEM []byte, err error) {
	return sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{"*" + peerDomain},
		NotBefore:   now.Add(-backdate),
		NotAfter:    now.AddDate(nodeYears, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, &a.pair)
}

// sign certifies a fresh key; with no issuer, the key signs for itself.
func sign(template *x509.Certificate, issuer *tls.Certificate) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, fmt.Errorf("make a key: %w", err)
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, nil, fmt.Errorf("sign a certificate: %w", err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, nil, fmt.Errorf("encode a key: %w", err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), nil
}

// TLSFiles are the paths of a node's PEM files. CA may hold several authorities,
// which lets a cluster move from one to another.
type TLSFiles struct{ CA, Cert, Key string }

type credentials struct {
	pair    tls.Certificate
	roots   *x509.CertPool
	expires time.Time // of the certificate or its authority, whichever is first
}

// Check reports whether a node would accept the files.
func (f TLSFiles) Check() error {
	_, err := f.load()
	return err
}

func (f TLSFiles) load() (*credentials, error) {
	certPEM, certErr := os.ReadFile(f.Cert)
	keyPEM, keyErr := os.ReadFile(f.Key)
	caPEM, caErr := os.ReadFile(f.CA)
	if err := cmp.Or(certErr, keyErr, caErr); err != nil {
		return nil, fmt.Errorf("read the node's certificates: %w", err)
	}
	pair, err := tls.X509KeyPair(plainPEM(certPEM), plainPEM(keyPEM))
	if err != nil {
		return nil, fmt.Errorf("read the node's certificate %s and key %s: %w", f.Cert, f.Key, err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(plainPEM(caPEM)) {
		return nil, fmt.Errorf("%s holds no PEM certificate", f.CA)
	}
	chains, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: anyNode + peerDomain})
	if err != nil {
		return nil, fmt.Errorf("%s is not valid under %s (check the clock, or issue a new certificate): %w", f.Cert, f.CA, err)
	}
	expires := pair.Leaf.NotAfter
	for _, cert := range chains[0] {
		if cert.NotAfter.Before(expires) {
			expires = cert.NotAfter
		}
	}
	return &credentials{pair: pair, roots: roots, expires: expires}, nil
}
