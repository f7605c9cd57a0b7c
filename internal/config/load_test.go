package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// sample returns the full example, with each old text replaced by the new one
// that follows it.
func sample(t *testing.T, oldNew ...string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/full.toml")
	if err != nil {
		t.Fatal(err)
	}
	text := string(data)
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(text, oldNew[i]) {
			t.Fatalf("the sample has no %q", oldNew[i])
		}
		text = strings.Replace(text, oldNew[i], oldNew[i+1], 1)
	}
	return text
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustLoad(t *testing.T, dir, text string) *Config {
	t.Helper()
	c, err := Load(write(t, dir, FileName, text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	secrets := cmp.Transformer("Reveal", Secret.Reveal)
	if diff := cmp.Diff(want, got, secrets); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestLoad_ValuesAndDefaults(t *testing.T) {
	t.Setenv("STATE_DIRECTORY", "")
	dir := t.TempDir()
	c := mustLoad(t, dir, sample(t))
	retry := Retry{Attempts: 10, RetryFor: 72 * time.Hour}

	equal(t, "listen", c.Listen, Listen{Callback: "10.0.0.1:8470", API: "10.0.0.1:8471", Peer: "10.0.0.1:8472"})
	equal(t, "advertise", c.Advertise, Advertise{API: "http://10.0.0.1:8471", Peer: "10.0.0.1:8472"})
	equal(t, "data dir", c.DataDir, filepath.Join(dir, "data"))
	equal(t, "zone", c.TimeZone.String(), "Asia/Shanghai")
	equal(t, "retention", c.Retention, 720*time.Hour)
	equal(t, "backlog", c.MaxBacklog, 200_000)
	equal(t, "backup", c.Backup, Backup{Dir: filepath.Join(dir, "backups"), Every: 36 * time.Hour, Keep: 7})
	equal(t, "app", c.Apps["ops"], App{
		CorpID: "ww0123456789abcdef", AgentID: 1000017, Secret: NewSecret("app-secret-1"),
		Keys:   []CallbackKey{{NewSecret("CallbackToken1"), NewSecret("abcdefghijklmnopqrstuvwxyz0123456789ABCDEFG")}},
		APIURL: "https://qyapi.weixin.qq.com", Adopt: &Adopt{Keys: []string{"claim"}, Backend: "erp"}, Retry: retry,
		Directory: true, DirectoryEvery: time.Hour, OAuthURL: "https://open.weixin.qq.com/connect/oauth2/authorize",
	})
	equal(t, "events", strings.Join(c.Backends["erp"].Events, " "), "claimed approved rejected closed released done expired cancelled failed")
	equal(t, "window", c.Feeds["audit"].Window, 5*time.Second)
	equal(t, "client", c.Clients["ci"], Client{Tokens: []Secret{NewSecret("client-token-1")}, Role: "send", Apps: []string{"ops"}})
	equal(t, "alert", c.Alerts["prod"], Alert{
		App: "ops", To: Audience{Users: []string{"zhangsan"}}, Text: "告警 {{ .Status }}\n第二行", Silence: 2 * time.Hour, Format: "alertmanager",
		Escalate: []Escalation{
			{After: 10 * time.Minute, To: Audience{Departments: []int64{2}}},
			{After: 20 * time.Minute, To: Audience{Everyone: true}},
		},
	})
}

func TestLoad_NamesKeyLineAndExpectation(t *testing.T) {
	for _, tc := range []struct{ old, new, want string }{
		{"CDEFG", "CDEF", "line 16: apps.ops.aes_key: expected the EncodingAESKey: exactly 43 letters and digits; this one has 42"},
		{"app-secret-1", "app-secret-1\u200b", `line 14: apps.ops.secret: expected the app's Secret, without spaces; this one has the invisible '\u200b' as character 13`},
		{"hooks/dibs", "hooks/dibs ", "line 20: backends.erp.url: expected a URL that starts with http:// or https://; this one has the invisible ' ' as character 35"},
		{"window", "windwo", "line 26: feeds.audit.windwo: unknown key; expected one of url, secret,"},
		{"[bots.oncall]", "[bot.oncall]", "line 33: bot: unknown key"},
		{"window = \"5s\"", "language = \"en\"", "line 26: feeds.audit.language: unknown key here; move it to the top"},
		{"1000017", `"1000017"`, "line 13: apps.ops.agent_id: expected a whole number"},
		{"adopt", "directory = \"no\"\nadopt", "line 17: apps.ops.directory: expected true or false"},
		{"adopt", "directory_every = \"999ms\"\nadopt", `line 17: apps.ops.directory_every: expected a duration from "1s"`},
		{"adopt", "daily_limit = -1\nadopt", "line 17: apps.ops.daily_limit: expected a whole number from 0"},
		{"adopt", "page_url = \"https://dibs.example.com/me/ops\"\nadopt", "line 17: apps.ops.page_url: expected a URL that starts with http:// or https:// and has no path"},
		{"adopt", "verify_file = \"admin.token\"\nadopt", "line 17: apps.ops.verify_file: expected the file from WeCom's admin console under its own name"},
		{"adopt", "verify_file = \"WW_verify_a.txt\"\nadopt", "WW_verify_a.txt: no such file"},
		{"CallbackToken1", "${TOKEN}", "line 15: apps.ops.token: expected the callback's Token: up to 32 letters and digits; variables are not expanded in this file, so name a file that holds the value in token_file"},
		{"erp.example.com", "${ERP_HOST}", "line 20: backends.erp.url: expected a URL that starts with http:// or https://; variables are not expanded"},
		{"client-token-1", "1234567", "line 29: clients.ci.token: expected a token of 8 to 512"},
		{"client-token-1", strings.Repeat("x", 513), "line 29: clients.ci.token: expected a token of 8 to 512"},
		{"feeds.audit", "feeds." + strings.Repeat("x", 64), "expected a name of up to 63"},
		{"corp_id", "#", "line 11: apps.ops.corp_id: missing"},
		{`"30d"`, "30", "line 5: retention: expected a duration"},
		{`"30d"`, `"1.5d"`, `line 5: retention: expected a duration from "1s" to "36500d"`},
		{`backend = "erp"`, `backend = "crm"`, "line 17: apps.ops.adopt.backend: expected the NAME of a section [backends.NAME] (this file has erp)"},
		{`apps = ["ops"]`, `apps = ["hr"]`, `line 31: clients.ci.apps: "hr": expected the NAME of a section [apps.NAME]`},
		{`apps = ["ops"]`, `apps = "ops"`, "line 31: clients.ci.apps: expected a list"},
		{`"send"`, `"write"`, `line 30: clients.ci.role: expected one of "send", "read", "admin"`},
		{"client-token-1", "admin-token-1", "line 29: clients.ci.token: is also the token of the admin"},
		{"whsec_", "", `line 21: backends.erp.secret: expected "whsec_"`},
		{"https://erp", "erp", "line 20: backends.erp.url: expected a URL that starts with http:// or https://"},
		{`"20m"`, `"5m"`, "line 50: alerts.prod.escalate[1].after: expected a later time"},
		{`["zhangsan"]`, `["@all"]`, `line 40: alerts.prod.to.users: "@all": expected one user id`},
		{`users = ["zhangsan"]`, `chat = "wr1"`, "line 40: alerts.prod.to: expected users, departments, tags or rota"},
		{".Status }}", ".Status", "line 41: alerts.prod.text: expected a Go template"},
		{`name = "n1"`, `name = "n3"`, "line 2: peers: expected an entry for this node, n3"},
		{"10.0.0.2:8472", "10.0.0.2", "line 3: peers.n2: expected HOST:PORT"},
		{"10.0.0.2:8472", "10.0.0.1:8472", "line 3: peers.n2: has the address of n1"},
		{`retention = "30d"`, `time_zone = "Beijing"`, "line 5: time_zone: expected a time zone"},
		{`retention = "30d"`, `tls.api.cert_file = "a.crt"`, "line 5: tls.api.key_file: missing"},
		{`retention = "30d"`, `admin_token_file = "t"`, "line 5: admin_token_file: give either"},
		{`secret = "bot-secret-1"`, `secret_file = "absent"`, "line 35: bots.oncall.secret_file: open "},
		{`"app-secret-1"`, `“app-secret-1”`, `line 14: not valid TOML: '\u201c' (“) can stand only inside plain quotes`},
		{"agent_id = ", "agent_id =\u00a0", `line 13: not valid TOML: '\u00a0'`},
		{"{ everyone = true }\n", "{ everyone =", "line 51: not valid TOML"},
		{"[feeds.audit]", "[backends.erp]", "line 23: not valid TOML"},
		{"[bots.oncall]", "[bots]", "line 34: bots.bot_id: expected a section with a name"},
		{"第二行", "\xb5\xda", "is not UTF-8"},
	} {
		_, err := Load(write(t, t.TempDir(), FileName, sample(t, tc.old, tc.new)))
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s in place of %s:\n got %v\nwant %s", tc.new, tc.old, err, tc.want)
			continue
		}
		assertNoSecret(t, err.Error())
	}
}

func TestLoad_ReportsEveryFaultInOrder(t *testing.T) {
	path := write(t, t.TempDir(), FileName, sample(t, `"30d"`, `"soon"`, `"5s"`, `"0s"`, "1000017", "0"))
	_, err := Load(path)
	var places []string
	for line := range strings.Lines(fmt.Sprint(err)) {
		place, _, _ := strings.Cut(strings.TrimPrefix(line, path+", "), ":")
		places = append(places, place)
	}
	equal(t, "faults", places, []string{"line 5", "line 13", "line 26"})
}

func TestLoad_WindowsFilesReadTheSame(t *testing.T) {
	dir := t.TempDir()
	clean := mustLoad(t, dir, sample(t))
	write(t, dir, "app.secret", "\ufeffapp-secret-1\r\n")
	text := sample(t, `secret = "app-secret-1"`, `secret_file = "app.secret"`)
	windows := mustLoad(t, dir, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"))
	equal(t, "apps", windows.Apps, clean.Apps)
	equal(t, "alerts", windows.Alerts, clean.Alerts)
}

func TestLoad_NamesASecretFileThatPowerShellWrote(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "app.secret", "\xff\xfes\x00\r\x00\n\x00")
	_, err := Load(write(t, dir, FileName, sample(t, `secret = "app-secret-1"`, `secret_file = "app.secret"`)))
	if !strings.Contains(fmt.Sprint(err), "app.secret is not UTF-8") {
		t.Errorf("got %v", err)
	}
}

func TestLoad_ThePagesKeys(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "WW_verify_Ab1.txt", "\ufeffAb1")
	app := mustLoad(t, dir, sample(t, "adopt", "page_url = \"http://10.0.0.1:8470/\"\nverify_file = \"WW_verify_Ab1.txt\"\nadopt")).Apps["ops"]
	equal(t, "page_url", app.PageURL, "http://10.0.0.1:8470")
	equal(t, "verify_file", app.Proof, Proof{"WW_verify_Ab1.txt", "Ab1"})
}

func TestLoad_EmptyScopeIsStillAScope(t *testing.T) {
	none := mustLoad(t, t.TempDir(), sample(t, `apps = ["ops"]`, "apps = []"))
	all := mustLoad(t, t.TempDir(), sample(t, `apps = ["ops"]`, ""))
	equal(t, "an empty list", none.Clients["ci"].Apps, []string{})
	equal(t, "no list", all.Clients["ci"].Apps, nil)
	equal(t, "changes", none.Changes(all), []string{"clients.ci.apps"})
}

func TestLoad_StateDirectoryYieldsToDataDir(t *testing.T) {
	t.Setenv("STATE_DIRECTORY", "/var/lib/dibs:/var/lib/other")
	equal(t, "data dir", mustLoad(t, t.TempDir(), sample(t)).DataDir, "/var/lib/dibs")
	equal(t, "data dir", mustLoad(t, t.TempDir(), "data_dir = \"/srv/dibs\"\n"+sample(t)).DataDir, "/srv/dibs")
}

func TestLoad_OldAndNewSecretsTogether(t *testing.T) {
	c := mustLoad(t, t.TempDir(), sample(t,
		"retention", "previous_admin_token = \"admin-token-0\"\nretention",
		"adopt", "previous_token = \"CallbackToken0\"\nadopt"))
	equal(t, "admin tokens", c.AdminTokens, []Secret{NewSecret("admin-token-1"), NewSecret("admin-token-0")})
	key := NewSecret("abcdefghijklmnopqrstuvwxyz0123456789ABCDEFG")
	equal(t, "keys", c.Apps["ops"].Keys, []CallbackKey{{NewSecret("CallbackToken1"), key}, {NewSecret("CallbackToken0"), key}})
}

func TestLoadAccess_IgnoresFaultsElsewhere(t *testing.T) {
	text := "listen.api = \":9000\"\n" + sample(t, "CDEFG", "", "window", "windwo")
	access, err := LoadAccess(write(t, t.TempDir(), FileName, text))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "access", access, Access{URL: "http://10.0.0.1:9000", Token: NewSecret("admin-token-1")})
}

func assertNoSecret(t *testing.T, text string) {
	t.Helper()
	for _, secret := range []string{"admin-token", "app-secret", "CallbackToken", "abcdefghijk", "MDEyMzQ1", "client-token", "bot-secret"} {
		if strings.Contains(text, secret) {
			t.Errorf("%q shows in %s", secret, text)
		}
	}
}

func TestSecret_CannotBePrinted(t *testing.T) {
	c := mustLoad(t, t.TempDir(), sample(t))
	var out bytes.Buffer
	hidden := struct{ app App }{c.Apps["ops"]}
	fmt.Fprintf(&out, "%v %+v %#v %+v %s %q", c, c, c, hidden, c.AdminTokens, c.AdminTokens[0])
	if err := json.NewEncoder(&out).Encode(c); err != nil {
		t.Fatal(err)
	}
	slog.New(slog.NewTextHandler(&out, nil)).Info("loaded", "config", c, "token", c.AdminTokens[0])
	assertNoSecret(t, out.String())
}

func TestFingerprint_Diff(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "app.secret", "app-secret-1\n")
	salt := []byte("salt")
	base := mustLoad(t, dir, sample(t))
	for _, tc := range []struct {
		old, new string
		want     []string
	}{
		{`name = "n1"`, "name = \"n2\"\nlog.level = \"debug\"\nlanguage = \"zh\"", nil},
		{`secret = "app-secret-1"`, "secret_file = \"app.secret\"\nproxy = \"http://10.0.0.9:3128\"", nil},
		{`"30d"`, `"720h"`, nil},
		{`"30d"`, `"31d"`, []string{"retention"}},
		{"app-secret-1", "app-secret-2", []string{"apps.ops.secret"}},
		{"adopt", "directory = true\ndirectory_every = \"60m\"\ndaily_limit = 0\nadopt", nil},
		{"adopt", "directory = false\ndirectory_every = \"1s\"\ndaily_limit = 9\nadopt", []string{"apps.ops.daily_limit", "apps.ops.directory", "apps.ops.directory_every"}},
		{"[2]", "[3]", []string{"alerts.prod.escalate[0].to.departments"}},
		{"[feeds.audit]", "[feeds.log]", []string{"feeds.audit", "feeds.log"}},
	} {
		other := mustLoad(t, dir, sample(t, tc.old, tc.new))
		equal(t, tc.new, base.Fingerprint(salt).Diff(other.Fingerprint(salt)), tc.want)
	}
	assertNoSecret(t, fmt.Sprint(base.Fingerprint(salt)))
	if base.Fingerprint(salt)["apps.ops.secret"] == base.Fingerprint([]byte("other"))["apps.ops.secret"] {
		t.Error("the digest of a secret does not depend on the salt")
	}
}

// The first release itself wrote first-release.json. Neither file ever changes.
func TestFingerprint_OfAFirstReleaseFileIsTheFirstReleases(t *testing.T) {
	c, err := Load("testdata/first-release.toml")
	if err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile("testdata/first-release.json")
	if err != nil {
		t.Fatal(err)
	}
	var want Fingerprint
	if err := json.Unmarshal(data, &want); err != nil {
		t.Fatal(err)
	}
	equal(t, "fingerprint", c.Fingerprint([]byte("salt")), want)
}

func TestLoad_RefusesAPasswordThatIsNotPercentEncoded(t *testing.T) {
	load := func(key, password string) (*Config, error) {
		return Load(write(t, t.TempDir(), FileName, sample(t, "adopt", fmt.Sprintf("%s = \"http://me:%s@10.0.0.9:3128\"\nadopt", key, password))))
	}
	anyURL := []string{"hunter#two", "8817#hunter", "#hunter", "hunter/two", "hunter?two", "hunter%two", "hun@ter#two"}
	for key, passwords := range map[string][]string{"forward_url": anyURL, "api_url": anyURL, "proxy": append(anyURL, "8817/hunter", "8817?hunter")} {
		for _, password := range passwords {
			_, err := load(key, password)
			_, text, _ := strings.Cut(fmt.Sprint(err), "line 17: apps.ops."+key)
			if !strings.Contains(text, "percent-encode") || strings.Contains(text, "hun") || strings.Contains(text, "8817") {
				t.Errorf("%s with %s: %v", key, password, err)
			}
		}
		if _, err := load(key, "hun@ter%23two"); err != nil {
			t.Error(err)
		}
	}
	mustLoad(t, t.TempDir(), sample(t, "/hooks/dibs", ":8443/hooks/@dibs?from=a@example.com"))
}

func TestLoad_WarnsOfAVariableThatIsNotExpanded(t *testing.T) {
	for _, tc := range []struct{ old, new, key, cure string }{
		{"client-token-1", "${CI_TOKEN}", "clients.ci.token", " token_file"},
		{"client-token-1", "ci-${CI_TOKEN:-none}", "clients.ci.token", " token_file"},
		{"client-token-1", "%CI_TOKEN%", "clients.ci.token", " token_file"},
		{"admin-token-1", "$CI_TOKEN", "admin_token", " admin_token_file"},
		{"app-secret-1", "$(<CI_TOKEN)", "apps.ops.secret", " secret_file"},
		{"bot-secret-1", "{{.CI_TOKEN}}", "bots.oncall.secret", " secret_file"},
		{"hooks/dibs", "hooks?key=${CI_TOKEN}", "backends.erp.url", "the value itself"},
		{"ww0123456789abcdef", "${CI_TOKEN}", "apps.ops.corp_id", "the value itself"},
		{old: "client-token-1", new: "$2b$10$x{y}z%"},
		{old: "第二行", new: "echo ${HOME}"},
	} {
		warnings := mustLoad(t, t.TempDir(), sample(t, tc.old, tc.new)).Warnings
		if tc.key == "" && len(warnings) == 0 {
			continue
		}
		if len(warnings) != 1 || warnings[0].Key != tc.key || !strings.HasSuffix(warnings[0].Message, tc.cure) || strings.Contains(warnings[0].Message, "CI_TOKEN") {
			t.Errorf("%s: got %v", tc.new, warnings)
		}
	}
}
