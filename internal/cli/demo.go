package cli

import (
	"github.com/spf13/cobra"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{Use: "demo", Short: "Tell the whole story against an embedded SSH server", Args: cobra.NoArgs}
}
