//go:build system

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"dibs/internal/e2e/rig"
)

// recipe is a page's block of commands, and the lines that it says they print.
type recipe struct{ commands, prints string }

func readRecipes(t *testing.T, page string) (recipes []recipe) {
	text := rig.Must(os.ReadFile(filepath.Join("..", "..", "docs", page)))(t)
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n```\n(?:\n```text\n(.*?)\n```)?").FindAllStringSubmatch(string(text), -1) {
		recipes = append(recipes, recipe{block[1], block[2]})
	}
	return recipes
}

// startDemo returns what turns the addresses of a demo on its usual ports into
// those of the one that it started.
func startDemo(t *testing.T) (relocate func(string) string) {
	said := rig.Must(os.Create(filepath.Join(t.TempDir(), "demo.log")))(t)
	defer said.Close()
	cmd := rig.Built(t).Command(t.Context(), "demo", "--port", "0")
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, "TMPDIR="+t.TempDir()), said, said
	t.Cleanup(rig.Must(rig.Spawn(cmd))(t).Kill)

	const usualPort = 8471
	var port int
	rig.Eventually(t, func() error {
		text := rig.Must(os.ReadFile(said.Name()))(t)
		_, urls, _ := strings.Cut(string(text), "DIBS_URL=")
		if _, err := fmt.Sscanf(urls, "http://127.0.0.1:%d,", &port); err != nil {
			return fmt.Errorf("the demo has given no address:\n%s", text)
		}
		return nil
	})
	return func(commands string) string {
		return regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllStringFunc(commands, func(address string) string {
			host, given, _ := strings.Cut(address, ":")
			return fmt.Sprint(host, ":", rig.Must(strconv.Atoi(given))(t)-usualPort+port)
		})
	}
}

// The demo times its races, so this test runs beside no other.
func TestRecipes_WorkAsTyped(t *testing.T) {
	page := readRecipes(t, "recipes.md")
	if !slices.Equal(page, readRecipes(t, "zh/recipes.md")) {
		t.Error("the Chinese page has other commands or output than the English one")
	}
	// The first two blocks start the demo and build the binary, as the rig does.
	if len(page) < 4 || page[0].commands != "go run . demo" || !strings.HasPrefix(page[1].commands, "go build") {
		t.Fatalf("the page begins in another way: %q", page)
	}
	setup := startDemo(t)(page[2].commands)
	for i, r := range page[3:] {
		t.Run(strconv.Itoa(i+1), func(t *testing.T) {
			shell := exec.CommandContext(t.Context(), "bash", "-ec", "exec 2>&1\n"+setup+"\n"+r.commands)
			shell.Dir = t.TempDir()
			shell.Env = append(rig.CleanEnv(), "PATH="+filepath.Dir(string(rig.Built(t)))+":"+os.Getenv("PATH"))
			got := rig.Run(shell)
			t.Log(got.Stdout)
			rig.Check(t, got.Err)
			// This is how the demo says that a phone never showed a text.
			if strings.Contains(got.Stdout, "but there is only") {
				t.Error("a wait ran out")
			}
			lines := strings.NewReplacer("…", ".*", "\n", "$(?s:.*)^").Replace(regexp.QuoteMeta(r.prints))
			if !regexp.MustCompile("(?m)^" + lines + "$").MatchString(got.Stdout) {
				t.Errorf("the page says that it prints:\n%s", r.prints)
			}
		})
	}
}
