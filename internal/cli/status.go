package cli

import (
	"fmt"
	"io"

	"dibs/internal/view"
)

func printMembers(w io.Writer, members []view.Member) {
	fmt.Fprintln(w, "NODE\tADDRESS\tROLE\tLAG\tVERSION\tPROBLEM")
	for _, m := range members {
		fmt.Fprintf(w, "%s\t%s\t%s\t%d\t%s\t%s\n", m.Name, m.Address, m.Role, m.Lag, m.Version, plain(m.Problem))
	}
}
