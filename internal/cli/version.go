package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// release is set when packages are built:
// -ldflags "-X dibs/internal/cli.release=1.2.3".
var release string

// buildVersion names this binary. Without a release number it falls back on
// what the go command recorded: the tag or commit of the clone.
func buildVersion() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func newVersionCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			v := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{buildVersion(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return e.print(v, func(w io.Writer) {
				fmt.Fprintf(w, "dibs %s (%s, %s)\n", v.Version, v.Go, v.Platform)
			})
		},
	}
}
