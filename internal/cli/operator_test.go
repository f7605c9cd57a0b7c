package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"dibs/internal/config"
	"dibs/internal/e2e/rig"
	"dibs/internal/node"
)

// operator runs commands in a folder of its own.
type operator struct{ t *testing.T }

func newOperator(t *testing.T) operator {
	t.Chdir(t.TempDir())
	t.Setenv("STATE_DIRECTORY", "")
	return operator{t}
}

func (o operator) try(ctx context.Context, line string) (code int, output string) {
	var out bytes.Buffer
	e := &env{stdout: &out, stderr: &out, getenv: func(string) string { return "" }}
	return e.run(ctx, strings.Fields(line)), out.String()
}

// run wants an exit code, and output that has each of parts.
func (o operator) run(wantCode int, line string, parts ...string) string {
	o.t.Helper()
	code, output := o.try(o.t.Context(), line)
	if code != wantCode {
		o.t.Fatalf("dibs %s: exit code %d, want %d:\n%s", line, code, wantCode, output)
	}
	for _, part := range parts {
		if !strings.Contains(output, part) {
			o.t.Errorf("dibs %s: no %q in:\n%s", line, part, output)
		}
	}
	return output
}

// await repeats a command until its output has want.
func (o operator) await(line, want string) {
	o.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if _, output := o.try(o.t.Context(), line); strings.Contains(output, want) {
			return
		} else if time.Now().After(deadline) {
			o.t.Fatalf("dibs %s: no %q in:\n%s", line, want, output)
		}
	}
}

func (o operator) serve(path string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan int, 1)
	go func() { done <- Run(ctx, []string{"serve", "--config", path}, nil, io.Discard, o.t.Output()) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if code := <-done; code != exitOK {
			o.t.Errorf("serve %s: exit code %d", path, code)
		}
	})
	o.t.Cleanup(stop)
	return stop
}

// place gives a node free ports.
func (o operator) place(name string) string {
	return fmt.Sprintf("%s=127.0.0.1:%d,%d,%d", name, rig.Port(o.t), rig.Port(o.t), rig.Port(o.t))
}

func (o operator) read(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		o.t.Fatal(err)
	}
	return string(data)
}

func (o operator) write(path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		o.t.Fatal(err)
	}
}

func TestRoot_MistakesExitWithUsage(t *testing.T) {
	o := newOperator(t)
	for _, line := range []string{
		"serv", "member lsit", "backup verfy f", "version --nope", "member remove", "serve", "doctor", "backup", "demo --port 80",
		"init", "init --out d --add", "init --out d --add --renew", "init --out d n1",
	} {
		o.run(exitUsage, line, "--help")
	}
	o.run(exitOK, "version --json", `"version": "`)
}

func TestParsePlace(t *testing.T) {
	for arg, want := range map[string]string{
		"n1=10.0.0.1":           "10.0.0.1:8470 10.0.0.1:8471 10.0.0.1:8472",
		"n1=db-1.lan:9470":      "db-1.lan:9470 db-1.lan:9471 db-1.lan:9472",
		"n1=h:3,2,1":            "h:3 h:2 h:1",
		"n1=fd00::1":            "[fd00::1]:8470 [fd00::1]:8471 [fd00::1]:8472",
		"n1=[::1]:100":          "[::1]:100 [::1]:101 [::1]:102",
		"../n1=10.0.0.1":        "",
		"n1=":                   "",
		"n1=0.0.0.0":            "",
		"n1=http://10.0.0.1":    "",
		"n1=http://10.0.0.1:80": "",
		"n1=h:65534":            "",
		"n1=h:1,2":              "",
		"n1=h:x":                "",
	} {
		var got string
		if p, err := parsePlace(arg); err == nil {
			got = p.CallbackAddress() + " " + p.APIAddress() + " " + p.PeerAddress()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", arg, got, want)
		}
	}
}

func TestServe_CheckShowsWarnings(t *testing.T) {
	o := newOperator(t)
	o.run(exitOK, "init --out c")
	const path = "c/n1/dibs.toml"
	text, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, append(text, "[clients.ci]\nrole = \"send\"\ntoken = \"${CI_TOKEN}\"\n"...), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	o.run(exitOK, "serve --check --config "+path, "Warning:", "token_file", "is valid")
}

func TestInit_WritesPrivateFilesAndOverwritesNothing(t *testing.T) {
	o := newOperator(t)
	o.run(exitFailure, "init --out c a=10.0.0.1 b=10.0.0.1", "b=10.0.0.1:8480")
	o.run(exitFailure, "init --out c a=10.0.0.1 a=10.0.0.2", "two nodes are named a")
	o.run(exitOK, "init --out c", "c/ca.key", "dibs serve --config c/n1/dibs.toml")
	o.run(exitOK, "serve --check --config c/n1/dibs.toml")
	for _, path := range []string{"c/ca.key", "c/admin.token", "c/n1", "c/n1/dibs.toml", "c/n1/node.key", "c/n1/admin.token"} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v, %v", path, info, err)
		}
	}
	if _, err := os.Stat(filepath.Join("c/n1", node.CAKeyFile)); err == nil {
		t.Error("the node has the CA's key")
	}

	key, file, cert := o.read("c/ca.key"), o.read("c/n1/dibs.toml"), o.read("c/n1/node.crt")
	o.run(exitFailure, "init --out c", "already holds a cluster")
	o.run(exitFailure, "init --out c --add n1=10.0.0.1", "already exists")
	o.run(exitFailure, "init --out elsewhere --add n2=10.0.0.2", "ca.key")
	o.run(exitOK, "init --out c --add n2=10.0.0.2", `peers.n2 = "10.0.0.2:8472"`)
	if peers, err := config.LoadPeers("c/n2/dibs.toml"); err != nil || peers["n1"] != "127.0.0.1:8472" {
		t.Errorf("the new node's peers: %v, %v", peers, err)
	}
	const ownLine = "peers.n1 = \"127.0.0.1:8472\"\n"
	file = strings.Replace(file, ownLine, ownLine+"peers.n2 = \"10.0.0.2:8472\"\n", 1)
	o.run(exitOK, "init --out c --renew", "n1, n2")
	if o.read("c/ca.key") != key || o.read("c/n1/dibs.toml") != file || o.read("c/n1/node.crt") == cert {
		t.Error("of the first node's files, only the certificate and the peers should have changed")
	}

	o.write("c/n1/dibs.toml", "colour = 1\n"+file)
	o.run(exitConfig, "serve --config c/n1/dibs.toml", "line 1: colour: unknown key")
}

func TestOperator_GrowsLosesAMajorityAndRecovers(t *testing.T) {
	o := newOperator(t)
	const n1 = " --config c/n1/dibs.toml"
	o.run(exitOK, "init --out c "+o.place("n1"))
	stop1 := o.serve("c/n1/dibs.toml")
	o.await("member list --json"+n1, `"healthy": true`)
	o.run(exitOK, "doctor"+n1, "WARN", "fix: grow to three")

	o.run(exitOK, "init --out c --add "+o.place("n2"))
	stop2 := o.serve("c/n2/dibs.toml")
	o.await("member transfer n2 --json"+n1, `"leader": "n2"`)
	o.run(exitFailure, "member remove n9"+n1, "n9")
	o.run(exitOK, "member raise-format"+n1, "format 2")

	stop2()
	o.run(exitUnhealthy, "doctor"+n1, "FAIL", "does not answer")
	stop1()
	o.run(exitOK, "recover"+n1, "n1 is now the only member", "May be lost", "Start n2")
	o.serve("c/n1/dibs.toml")
	o.await("member list --json"+n1, `"healthy": true`)
}

func TestOperator_MendsDamagedDataFromABackup(t *testing.T) {
	o := newOperator(t)
	const n1 = " --config c/n1/dibs.toml"
	o.run(exitOK, "init --out c "+o.place("n1"))
	stop := o.serve("c/n1/dibs.toml")
	o.await("member list --json"+n1, `"healthy": true`)
	o.run(exitOK, "backup --out b"+n1, "Saved b.")
	o.run(exitFailure, "backup --out b"+n1, "--force")
	o.run(exitOK, "backup verify b", "b is whole", "from n1")
	whole := o.read("b")
	o.write("cut", whole[:len(whole)-1])
	o.run(exitFailure, "backup verify cut", "cut short")
	o.run(exitFailure, "restore cut"+n1, "cut short")

	stop()
	o.run(exitFailure, "backup --force --out b"+n1, "no backup was saved")
	if left, _ := filepath.Glob("b*"); o.read("b") != whole || len(left) != 1 {
		t.Errorf("a failed backup changed the old one, or left %v", left)
	}
	o.write("c/n1/data/dibs.db", strings.Repeat("x", 1<<16))
	advice := o.run(exitData, "serve"+n1, "dibs.db is damaged", "dibs restore")
	_, mend, _ := strings.Cut(advice, "\n  ")
	mend, _, _ = strings.Cut(mend, "\n")
	if output, err := exec.Command("sh", "-c", mend).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", mend, err, output)
	}
	o.serve("c/n1/dibs.toml")
	o.await("member list --json"+n1, `"healthy": true`)
	o.run(exitOK, "restore b"+n1, "Restored b.", "dibs queue resume --all")
}
