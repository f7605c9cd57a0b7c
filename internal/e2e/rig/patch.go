package rig

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Patch is a fault that a test plants in the source. It runs only in a node whose
// environment has Env, so that one binary serves for several.
type Patch struct {
	Name   string
	File   string // from the module's root
	Before string // the text in the file that Code goes in front of
	Code   string
}

// Env is the entry of the environment that turns the patch on.
func (p Patch) Env() string { return "PLANT=" + p.Name }

// BuildPatched builds dibs with patched files laid over the source, which stays as it is.
func BuildPatched(t testing.TB, patches ...Patch) Binary {
	t.Helper()
	overlay := Overlay{}
	overlay.Plant(t, patches...)
	return overlay.Build(t)
}

// Overlay holds, by path, the texts that a build reads in place of files.
type Overlay map[string]string

// Root is the module's folder.
func Root(t testing.TB) string {
	t.Helper()
	return filepath.Dir(string(Must(exec.Command("go", "env", "GOMOD").Output())(t)))
}

// Replace changes a text that a file must hold exactly once.
func (o Overlay) Replace(t testing.TB, path, old, with string) {
	t.Helper()
	if o[path] == "" {
		o[path] = string(Must(os.ReadFile(path))(t))
	}
	if strings.Count(o[path], old) != 1 {
		t.Fatalf("%s has changed: find the new place of %q", path, old)
	}
	o[path] = strings.Replace(o[path], old, with, 1)
}

// Plant adds patches.
func (o Overlay) Plant(t testing.TB, patches ...Patch) {
	t.Helper()
	root := Root(t)
	for _, p := range patches {
		path := filepath.Join(root, p.File)
		if o[path] == "" {
			o.Replace(t, path, "\nimport ", "\nimport planted \"os\"\nimport ")
		}
		o.Replace(t, path, p.Before, fmt.Sprintf("if planted.Getenv(\"PLANT\") == %q {\n%s\n}\n%s", p.Name, p.Code, p.Before))
	}
}

// Build builds dibs with the overlay.
func (o Overlay) Build(t testing.TB) Binary {
	t.Helper()
	dir, overlay := t.TempDir(), struct{ Replace map[string]string }{map[string]string{}}
	for path, text := range o {
		overlay.Replace[path] = filepath.Join(dir, fmt.Sprint(len(overlay.Replace), ".go"))
		Check(t, os.WriteFile(overlay.Replace[path], []byte(text), 0o600))
	}
	list := filepath.Join(dir, "overlay.json")
	Check(t, os.WriteFile(list, Must(json.Marshal(overlay))(t), 0o600))
	return Must(Build(t.Context(), dir, "-overlay", list))(t)
}

// PanicOn makes Apply panic on any command that holds a text.
func PanicOn(text string) Patch {
	return Patch{
		Name: "a command panics", File: "store/apply.go", Before: "\t\tresults[position].value = t.apply(",
		Code: fmt.Sprintf(`for i := range command { if string(command[i:min(i+%d, len(command))]) == %q { panic("a planted bug") } }`, len(text), text),
	}
}
