package cli

import (
	"github.com/spf13/cobra"

	"github.com/yawl-dev/yawl/internal/node/supervisor"
)

func supervisorCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "supervisor DIR",
		Short:  "Look after a node's containers, for `yawl up`",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(_ *cobra.Command, args []string) error { return supervisor.Main(args[0]) },
	}
}
