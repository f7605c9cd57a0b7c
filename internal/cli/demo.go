package cli

import (
	"github.com/spf13/cobra"

	"dibs/internal/config"
	"dibs/internal/demo"
)

func newDemoCommand(e *env) *cobra.Command {
	options := demo.Options{Version: buildVersion(), Out: e.stdout}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Race 500 people for a card, on three nodes and a simulated WeCom",
		Long: `Start three nodes and a simulator of WeCom, all on 127.0.0.1. Race 500 people for
one card, kill the leader and race them again, and race them in a group chat.
Then stay up, with an API to call and a page of simulated phones.

It needs no config and no network, and leaves nothing behind.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Port != 0 && (options.Port < 1025 || options.Port > 65500) {
				return usageErrorf("--port must be from 1025 to 65500, or 0 for any that is free")
			}
			return demo.Run(cmd.Context(), options)
		},
	}
	cmd.Flags().BoolVar(&options.Once, "once", false, "exit after the races, with 1 if a promise was broken")
	cmd.Flags().IntVar(&options.Port, "port", config.APIPort, "the first node's API port; the demo uses ports from PORT-1 to PORT+21 (0 picks free ones)")
	return cmd
}
