package ops

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"dibs/internal/e2e/rig"
	"dibs/internal/view"
	"dibs/internal/wecomsim"
)

func (s *site) wantStatus(n *rig.Node, token string, want int) {
	s.t.Helper()
	client := n.Client
	client.Token = token
	if err := client.Call(s.t.Context(), http.MethodGet, "/v1/cards", nil, nil); rig.StatusOf(err) != want || (want == 0 && err != nil) {
		s.t.Errorf("the token %s got %v, want status %d", token, err, want)
	}
}

func TestReload_RotatesTokensAndSurvivesABadFile(t *testing.T) {
	const oldToken, newToken, accepted = "old-client-token", "new-client-token", 0
	s := start(t, rig.Options{Nodes: 1, Config: "[clients.ci]\nrole = \"read\"\ntoken = \"" + oldToken + "\""})
	n := s.Nodes[0]
	load := s.load()

	secret := filepath.Join(n.Dir, "ci.token")
	rig.Check(t, os.WriteFile(secret, []byte("\ufeff"+newToken+"\r\n"), 0o600))
	s.replace(n, `token = "`+oldToken, "token_file = \"ci.token\"\nprevious_token = \""+oldToken)
	s.wantStatus(n, newToken, http.StatusUnauthorized)
	s.reload(n, "reloaded")
	s.wantStatus(n, oldToken, accepted)
	s.wantStatus(n, newToken, accepted)

	// The good change in a bad file does not take effect either.
	s.replace(n, "previous_token = \""+oldToken+"\"", "colour = 1")
	s.reload(n, "reload refused")
	s.wantStatus(n, oldToken, accepted)
	s.on(n, 78, "serve", "--check").says("clients.ci.colour: unknown key")
	s.on(n, 8, "doctor").says("would not start again")

	s.replace(n, "colour = 1", "")
	s.reload(n, "reloaded")
	s.wantStatus(n, oldToken, http.StatusUnauthorized)
	s.wantStatus(n, newToken, accepted)
	s.holds(load.finish())
}

func TestReload_OldAndNewSigningKeysBothWork(t *testing.T) {
	const newSecret = "whsec_bmV3LXNpZ25pbmctc2VjcmV0LWZvci10aGUtZXJw"
	verified := make(chan error, 16)
	// The backend checks the old secret itself.
	erp := rig.StartBackend(t, func(_ http.ResponseWriter, r *http.Request, call rig.Call) {
		verifier, err := standardwebhooks.NewWebhook(newSecret)
		if err == nil {
			err = verifier.Verify([]byte(call.Body), r.Header)
		}
		verified <- err
	})
	s := start(t, rig.Options{Nodes: 1})
	n, app := s.Nodes[0], s.Company.App
	s.replace(n, s.erp.Section("backends.erp"), fmt.Sprintf("[backends.erp]\nurl = %q\nsecret = %q\nprevious_secret = %q\n", erp.URL, newSecret, erp.Secret))
	// The file gets the new callback pair first, while WeCom still uses the old.
	s.replace(n, "token = "+strconv.Quote(app.Token), "token = \"NewToken\"\nprevious_token = "+strconv.Quote(app.Token))
	newKey := strings.Repeat("k", 42) + "A"
	s.replace(n, "\naes_key = ", "\naes_key = \""+newKey+"\"\nprevious_aes_key = ")
	s.reload(n, "reloaded")

	s.claim(1)
	rig.Eventually(t, func() error {
		select {
		case err := <-verified:
			rig.Check(t, err)
			return nil
		default:
			return fmt.Errorf("%s has not been called", erp.URL)
		}
	})
	saved := wecomsim.New(wecomsim.Config{})
	defer saved.Close()
	rig.Check(t, saved.AddApp(wecomsim.AppConfig{Token: "NewToken", AESKey: newKey}).CheckURL(t.Context(), n.CallbackURL()))
}

// presents returns the certificate that a node shows on its peer port.
func presents(t *testing.T, n *rig.Node) []byte {
	pair := rig.Must(tls.LoadX509KeyPair(filepath.Join(n.Dir, "node.crt"), filepath.Join(n.Dir, "node.key")))(t)
	var shown []byte
	conn, err := tls.Dial("tcp", n.PeerAddress, &tls.Config{
		ServerName: "any.node.dibs", InsecureSkipVerify: true, Certificates: []tls.Certificate{pair},
		VerifyPeerCertificate: func(chain [][]byte, _ [][]*x509.Certificate) error { shown = chain[0]; return nil },
	})
	rig.Check(t, err)
	defer conn.Close()
	if !bytes.Equal(shown, pair.Certificate[0]) {
		t.Errorf("%s does not show the certificate in its folder", n.Name)
	}
	return shown
}

func TestInit_RenewedCertificatesTakeEffectOnReload(t *testing.T) {
	s := start(t, rig.Options{})
	load := s.load()
	before := view.Map(s.Nodes, func(n *rig.Node) []byte { return presents(t, n) })
	s.dibs(0, "init", "--out", s.Dir, "--renew")
	for i, n := range s.Nodes {
		s.reload(n, "reloaded")
		if bytes.Equal(presents(t, n), before[i]) {
			t.Errorf("%s still shows its old certificate", n.Name)
		}
	}
	// A restart makes new connections, with the new certificates at both ends.
	n := s.leader()
	rig.Check(t, n.Stop())
	s.startAll()
	s.holds(load.finish())

	// The files of another cluster are refused, and systemctl would hear of it.
	other := filepath.Join(t.TempDir(), "other")
	s.dibs(0, "init", "--out", other)
	for _, name := range []string{"node.crt", "node.key"} {
		rig.Check(t, os.Rename(filepath.Join(other, "n1", name), filepath.Join(n.Dir, name)))
	}
	s.on(n, 78, "serve", "--check").says("node.crt is not valid under")
	s.on(n, 8, "doctor").says("would not start again")
	s.reload(n, "reload refused")
	s.claim(1)
}

func TestDoctor_NamesTheOneNodeThatWeComDistrusts(t *testing.T) {
	const distrusted = "192.0.2.2"
	s := prepare(t, rig.Options{})
	sim, n2 := s.Company.Sim, s.Nodes[1]
	for i, n := range s.Nodes {
		wayOut := httptest.NewServer(sim.From(fmt.Sprintf("192.0.2.%d", i+1)))
		t.Cleanup(wayOut.Close)
		s.replace(n, s.Company.APIURL, wayOut.URL)
	}
	s.startAll()
	s.dibs(0, "member", "transfer", "n1")
	s.claim(1)
	rig.Eventually(t, func() error { return s.Run(t.Context(), "doctor").Err }) // once the bot has connected

	// The cluster works, and only doctor can tell that it would not with n2 leading.
	sim.DistrustIPs(distrusted)
	findings := decode[view.Doctor](s.dibs(8, "doctor", "--json")).Findings
	failures := slices.DeleteFunc(findings, func(f view.Finding) bool { return f.Level != view.Fail })
	if len(failures) != 1 || failures[0].Node != n2.Name {
		t.Fatalf("want one failure, on n2: %+v", failures)
	}
	rig.Check(t, contains(failures[0].Message+failures[0].Fix, "60020", distrusted, "企业可信IP"))

	s.dibs(0, "member", "transfer", n2.Name)
	waiting := rig.Must(s.create(t.Context(), s.Nodes))(t)
	rig.Eventually(t, func() error { return contains(s.Run(t.Context(), "status").Stdout, "60020", distrusted) })
	for _, d := range rig.Must(s.API().Status(t.Context()))(t).Queue {
		if d.Name == "app:ops" && (d.Trouble == nil || d.Trouble.Node != n2.Name || d.Waiting == 0 || d.Dead > 0) {
			t.Errorf("want work waiting, and n2 named: %+v, %+v", d, d.Trouble)
		}
	}
	sim.DistrustIPs()
	rig.Must(s.raceFor(t.Context(), waiting))(t)

	s.replace(n2, s.erp.Secret, "whsec_"+strings.Repeat("A", 32))
	s.reload(n2, "reloaded")
	s.dibs(8, "doctor").says("n2 differ in backends.erp.secret")
}

func TestServe_NoSecretInLogsAnswersOrBackups(t *testing.T) {
	const clientToken = "client-token-of-ci"
	s := start(t, rig.Options{Nodes: 1, Config: "log = { level = \"debug\", format = \"json\" }\n[clients.ci]\nrole = \"read\"\ntoken = \"" + clientToken + "\""})
	n, co := s.Nodes[0], s.Company
	s.claim(1)
	s.wantStatus(n, clientToken+"x", http.StatusUnauthorized)

	// Errors are where secrets leak: WeCom takes them in the URL.
	closed := "http://" + rig.FreeAddress(t)
	s.replace(n, co.APIURL, closed)
	s.replace(n, s.erp.URL, strings.Replace(closed, "//", "//erp:url-password@", 1)+"/?key=url-key")
	open := s.openCard()
	s.reload(n, "reloaded")
	rig.Must(s.raceFor(t.Context(), open))(t)
	rig.Eventually(t, func() error {
		status, err := n.Status(t.Context())
		if troubled := slices.DeleteFunc(status.Queue, func(d view.Destination) bool { return d.Trouble == nil }); len(troubled) < 2 {
			return errors.Join(err, fmt.Errorf("in trouble: %+v", troubled))
		}
		return nil
	})
	s.replace(n, co.App.AESKey+`"`, co.App.AESKey+`x"`)
	s.reload(n, "reload refused")

	file := filepath.Join(t.TempDir(), "dibs.backup")
	s.dibs(0, "backup", "--out", file)
	texts := map[string]string{
		"log": n.Log(), "backup": unpack(t, file), "metrics": s.metrics(n),
		"status": s.dibs(0, "status", "--json").Stdout, "doctor": s.dibs(8, "doctor", "--json").Stdout,
	}
	rig.Check(t, contains(texts["backup"], "工单"))
	key := strings.Split(string(rig.Must(os.ReadFile(filepath.Join(n.Dir, "node.key")))(t)), "\n")[1]
	for _, secret := range []string{
		s.Token, clientToken, co.App.Secret, co.App.Token, co.App.AESKey, co.Bot.Secret, key,
		strings.TrimPrefix(s.erp.Secret, "whsec_"), "url-password", "url-key", "access_token=",
	} {
		for where, text := range texts {
			if strings.Contains(text, secret) {
				t.Errorf("the %s holds %q", where, secret)
			}
		}
	}
	for line := range strings.Lines(texts["log"]) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a log line is not JSON: %s", line)
		}
	}
}

// unpack returns a backup's two header lines, and its store.
func unpack(t *testing.T, file string) string {
	parts := bytes.SplitAfterN(rig.Must(os.ReadFile(file))(t), []byte("\n"), 3)
	contents := rig.Must(gzip.NewReader(bytes.NewReader(parts[2])))(t)
	contents.Multistream(false) // the checksum follows
	return string(slices.Concat(parts[0], parts[1], rig.Must(io.ReadAll(contents))(t)))
}

func (s *site) metrics(n *rig.Node) (text string) {
	s.t.Helper()
	rig.Check(s.t, n.Call(s.t.Context(), http.MethodGet, "/metrics", nil, &text))
	return text
}
