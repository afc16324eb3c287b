package cli

import "github.com/spf13/cobra"

// nodeCommands are those that only a machine that can run containers has.
func (a *app) nodeCommands() []*cobra.Command {
	return []*cobra.Command{
		// The node's images
		a.imageCommand(),
	}
}
