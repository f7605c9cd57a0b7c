package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dibs/internal/view"
)

func newDoctorCommand(e *env) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check the setup from every node, and say how to fix it",
		Long: `Have every node check its credentials and trusted IP with WeCom, its backends,
peers, clock, disk, certificates, backups and config, and say how to fix what
they find. The nodes also compare their contents; with a large store that takes
minutes, and a later run gives the result. The exit code is 8 if a check fails;
warnings leave it 0.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := e.client()
			if err != nil {
				return err
			}
			var report view.Doctor
			if err := c.do(cmd.Context(), request{method: http.MethodGet, path: "/v1/doctor", takes: 15 * time.Second}, &report); err != nil {
				return err
			}
			if err := e.print(report, func(w io.Writer) { printFindings(w, report.Findings) }); err != nil {
				return err
			}
			if !report.OK {
				return exitErrorf(exitUnhealthy, "some checks failed")
			}
			return nil
		},
	}
}

// printFindings puts the worst last, where a terminal leaves it in sight.
func printFindings(w io.Writer, findings []view.Finding) {
	count := map[view.Level]int{}
	rank := []view.Level{view.OK, view.Warn, view.Fail}
	slices.SortStableFunc(findings, func(a, b view.Finding) int { return slices.Index(rank, a.Level) - slices.Index(rank, b.Level) })
	for _, f := range findings {
		count[f.Level]++
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", strings.ToUpper(string(f.Level)), cmp.Or(f.Node, "-"), f.Check, plain(f.Message))
		if f.Fix != "" {
			fmt.Fprintf(w, "\t\t\tfix: %s\n", plain(f.Fix))
		}
	}
	fmt.Fprintf(w, "\n%d passed, %d warned, %d failed\n", count[view.OK], count[view.Warn], count[view.Fail])
}
