package cli

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"dibs/internal/config"
)

// target is the cluster that a client command talks to.
type target struct {
	urls  []string // base URLs without a trailing slash, to be tried in order
	token config.Secret
	tls   *tls.Config
}

// installedConfig is where the packages keep a node's file. Only their build
// sets it, so that a build from source never acts on a cluster it was not shown.
var installedConfig string

// configFile is --config or, unless DIBS_URL names a cluster, the installed file.
func (e *env) configFile() string {
	if e.configPath != "" || e.getenv("DIBS_URL") != "" {
		return e.configPath
	}
	if _, err := os.Stat(installedConfig); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return installedConfig
}

// target reads --config, or else DIBS_URL. DIBS_TOKEN and DIBS_CA_FILE apply
// to either, so that a scoped token can be tried against a node's own file.
func (e *env) target() (target, error) {
	var t target
	var roots *x509.CertPool
	if path := e.configFile(); path != "" {
		access, err := config.LoadAccess(path)
		if err != nil {
			return t, &exitError{code: exitConfig, err: err}
		}
		t.urls, t.token, roots = []string{access.URL}, access.Token, access.Roots
	} else {
		for _, raw := range strings.Fields(strings.ReplaceAll(e.getenv("DIBS_URL"), ",", " ")) {
			if u, err := url.Parse(raw); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
				return t, usageErrorf("DIBS_URL must hold URLs such as http://10.0.0.1:8471, separated by commas")
			}
			t.urls = append(t.urls, strings.TrimRight(raw, "/"))
		}
	}
	if token := strings.TrimSpace(e.getenv("DIBS_TOKEN")); token != "" {
		t.token = config.NewSecret(token)
	}
	if len(t.urls) == 0 || t.token.IsZero() {
		return t, usageErrorf("say which cluster: give --config FILE, or set DIBS_URL and DIBS_TOKEN")
	}
	if file := e.getenv("DIBS_CA_FILE"); file != "" {
		var err error
		if roots, err = config.LoadRoots(file); err != nil {
			return t, fmt.Errorf("DIBS_CA_FILE: %w", err)
		}
	}
	t.tls = &tls.Config{RootCAs: roots}
	return t, nil
}
