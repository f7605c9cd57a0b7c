package wecom

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
)

// route is the way to WeCom: through which proxy, and trusting whom.
type route struct {
	proxy func(*http.Request) (*url.URL, error)
	tls   *tls.Config
}

func newRoute(proxy string, roots *x509.CertPool) (route, error) {
	r := route{proxy: http.ProxyFromEnvironment, tls: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}}
	if proxy != "" {
		u, err := url.Parse(proxy)
		if err != nil || u.Host == "" {
			// Not err: it would quote the proxy's password.
			return route{}, errors.New("proxy must be a URL such as http://proxy.example.com:3128")
		}
		r.proxy = http.ProxyURL(u)
	}
	return r, nil
}
