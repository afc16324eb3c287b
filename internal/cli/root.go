// Package cli is the yawl command, with one file for each subcommand.
package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yawl-dev/yawl/internal/base/memory"
	_ "github.com/yawl-dev/yawl/internal/cli/startheap" // for its effect
)

// An app is what all commands share.
type app struct {
	dataDirFlag, inFlag string
	// plugin says that kubectl has called the program, as pluginName.
	plugin bool
}

// group is a command that only holds others. Unlike cobra's own, it fails on one that it does not know.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// needs demands at least one argument, and says what it is.
func needs(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("`%s` needs %s", cmd.CommandPath(), what)
		}
		return nil
	}
}

func checkTextOrJSON(output string) error {
	if output != "" && output != "json" {
		return fmt.Errorf("there is no output format %q, only json", output)
	}
	return nil
}

// exitCode ends the program with that code, after the command has said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// Main runs the command in os.Args, and returns its exit code.
func Main() int {
	if !standBy() {
		return 1
	}
	memory.Pace()
	a := &app{plugin: filepath.Base(os.Args[0]) == pluginName}
	root := a.rootCommand()
	if a.plugin {
		root.SetArgs(append([]string{"why"}, os.Args[1:]...))
	}
	err := root.Execute()
	var code exitCode
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	}
	fmt.Fprintln(os.Stderr, "yawl:", err)
	return 1
}

func flagError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "yawl",
		Short: "Kubernetes in one binary",
		Long:  "yawl is Kubernetes in one binary. It starts at once, runs real containers, and tells you why when something is stuck.",
		Example: `  yawl up dev
  yawl kubectl create deployment web --image=nginx
  yawl why deployment/web
  yawl down dev`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().StringVar(&a.dataDirFlag, "data-dir", "",
		"the cluster's `folder` (default $YAWL_DATA_DIR, or /var/lib/yawl for root and ~/.local/share/yawl for others)")
	root.PersistentFlags().StringVar(&a.inFlag, "in", "", "the `name` of a named cluster (default $YAWL_CLUSTER)")
	_ = root.RegisterFlagCompletionFunc("in", completeClusters) // fails only for a flag that does not exist
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(
		a.upCommand(),
		a.downCommand(),
		a.statusCommand(),
		listCommand(),
		a.runCommand(),
		a.nodeCommand(),
		a.imageCommand(),
		a.guestCommand(),
		configHelp(),
		a.kubeconfigCommand(),
		a.kubectlCommand(),
		a.whyCommand(),
		a.uiCommand(),
		a.mcpCommand(),
		a.ingressCommand(),
		a.tokenCommand(),
		a.joinCommand(),
		a.snapshotCommand(),
		envtestCommand(),
		versionCommand(),
	)
	return root
}

// takeFlag returns the value of a flag in args, and args without it.
func takeFlag(flag string, args []string) (value string, rest []string) {
	for i := 0; i < len(args); i++ {
		joined, isJoined := strings.CutPrefix(args[i], flag+"=")
		switch {
		case args[i] == "--":
			return value, append(rest, args[i:]...)
		case isJoined:
			value = joined
		case args[i] == flag && i+1 < len(args):
			i++
			value = args[i]
		default:
			rest = append(rest, args[i])
		}
	}
	return value, rest
}
