package ops

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dibs/internal/e2e/rig"
)

// windowsPEM writes a block as Notepad saves it.
func windowsPEM(t *testing.T, path, kind string, der []byte) {
	text := string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	rig.Check(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")), 0o600))
}

func TestServe_PrivateAuthorityForWeComABackendAndTheAPI(t *testing.T) {
	s := prepare(t, rig.Options{Nodes: 1})
	n := s.Nodes[0]
	wecom, erp := httptest.NewTLSServer(s.Company.Sim), httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer wecom.Close()
	defer erp.Close()
	// All such servers share one self-signed certificate, for 127.0.0.1.
	ca := filepath.Join(n.Dir, "web.crt")
	windowsPEM(t, ca, "CERTIFICATE", erp.Certificate().Raw)
	windowsPEM(t, filepath.Join(n.Dir, "web.key"), "PRIVATE KEY", rig.Must(x509.MarshalPKCS8PrivateKey(erp.TLS.Certificates[0].PrivateKey))(t))

	s.replace(n, `api_url = "`+s.Company.APIURL, `api_url = "`+wecom.URL)
	s.replace(n, s.erp.URL, erp.URL)
	rig.Check(t, n.Set("tls.api", `{ cert_file = "web.crt", key_file = "web.key", ca_file = "web.crt" }`))
	n.URL, n.HTTP = "https://"+n.APIAddress, erp.Client()
	rig.Check(t, s.Start(t.Context()))
	s.on(n, 8, "doctor").says("backend:erp", "app:ops", "unknown authority")

	for _, section := range []string{"[backends.erp]", "\n[apps.ops]"} {
		s.replace(n, section, section+"\nca_file = \"web.crt\"")
	}
	s.reload(n, "reloaded")
	rig.Eventually(t, func() error { return n.Run(t.Context(), "doctor").Err }) // once the bot has connected
	for id := range s.claim(1) {
		s.on(n, 0, "card", "wait", id)
	}

	s.dibs(1, "member", "list").says("unknown authority")
	trusting := s.Command(t.Context(), "member", "list")
	trusting.Env = append(trusting.Env, "DIBS_CA_FILE="+ca)
	expect(t, 0, rig.Run(trusting))
}
