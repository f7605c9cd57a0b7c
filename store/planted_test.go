//go:build system && long

package store_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"dibs/internal/e2e/rig"
)

// A check that cannot fail proves nothing.
func TestGolden_CatchesPlantedChanges(t *testing.T) {
	for _, plant := range []struct{ name, file, old, new, caught string }{
		{"a rule", "../internal/card/ask.go", "ch.State == Held && ch.world.Format() >= 2", "ch.State == Held", "store something else"},
		{"a record", "sends.go", "c.spec.Alert != nil && c.tx.Format() >= 2", "c.spec.Alert != nil", "store something else"},
		{"a result", "press.go", "s.Send.Behind(shown)", "true", "other results"},
		{"a call's body", "../internal/view/webhook.go", "then.Format < 2", "false", "other bodies"},
	} {
		t.Run(plant.name, func(t *testing.T) {
			dir, path := t.TempDir(), rig.Must(filepath.Abs(plant.file))(t)
			source := string(rig.Must(os.ReadFile(path))(t))
			if strings.Count(source, plant.old) != 1 {
				t.Fatalf("%s has changed: find the new place for the plant", plant.file)
			}
			planted, overlay := filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json")
			rig.Check(t, os.WriteFile(planted, []byte(strings.Replace(source, plant.old, plant.new, 1)), 0o600))
			rig.Check(t, os.WriteFile(overlay, fmt.Appendf(nil, `{"Replace": {%q: %q}}`, path, planted), 0o600))
			out, err := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-run", "TestGolden_EveryFormat/format_1", ".").CombinedOutput()
			if err == nil || !strings.Contains(string(out), plant.caught) {
				t.Errorf("want %q, got %v:\n%s", plant.caught, err, out)
			}
		})
	}
}
