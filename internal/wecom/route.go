package wecom

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
)

// route is the way to WeCom: through which proxy, and trusting whom.
type route struct {
	proxy func(*http.Request) (*url.URL, error)
	tls   *tls.Config
}

func newRoute(proxy, caFile string) (route, error) {
	r := route{proxy: http.ProxyFromEnvironment, tls: &tls.Config{MinVersion: tls.VersionTLS12}}
	if proxy != "" {
		u, err := url.Parse(proxy)
		if err != nil || u.Host == "" {
			// Not err: it would quote the proxy's password.
			return route{}, errors.New("proxy must be a URL such as http://proxy.example.com:3128")
		}
		r.proxy = http.ProxyURL(u)
	}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return route{}, fmt.Errorf("ca_file: %w", err)
		}
		if r.tls.RootCAs, err = x509.SystemCertPool(); err != nil {
			r.tls.RootCAs = x509.NewCertPool()
		}
		if !r.tls.RootCAs.AppendCertsFromPEM(bytes.TrimPrefix(pem, []byte("\ufeff"))) {
			return route{}, fmt.Errorf("ca_file: %s holds no PEM certificate", caFile)
		}
	}
	return r, nil
}
