package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/yawl-dev/yawl/internal/api"
	"github.com/yawl-dev/yawl/internal/base/detached"
	"github.com/yawl-dev/yawl/internal/base/logging"
	"github.com/yawl-dev/yawl/internal/base/memory"
	"github.com/yawl-dev/yawl/internal/base/slack"
	"github.com/yawl-dev/yawl/internal/cluster"
	"github.com/yawl-dev/yawl/internal/cluster/datadir"
	"github.com/yawl-dev/yawl/internal/store"
)

// runFlags are shared by the commands that keep running.
type runFlags struct {
	detach  bool
	verbose bool
}

func (r *runFlags) addTo(flags *pflag.FlagSet) {
	flags.BoolVarP(&r.detach, "detach", "d", false, "return once ready, and keep running in the background")
	flags.BoolVar(&r.verbose, "verbose", false, "log much more")
}

var errInterrupted = errors.New("interrupted")

// serve runs what start returns until a signal comes, here or in the background.
func (r *runFlags) serve(cmd *cobra.Command, dir datadir.Dir, start func(context.Context, *slog.Logger) (*cluster.Cluster, error)) error {
	began := time.Now()
	parent := detached.Waiting()
	if r.detach && parent == nil {
		if err := detach(dir); err != nil {
			return err
		}
		announce(cmd, dir, began)
		warnOfProblems(cmd, dir)
		return nil
	}

	// The runtime inherits this, and makes a container's mount points and working directory under it.
	syscall.Umask(0o022)
	notify := serviceManager()
	level := slog.LevelInfo
	if r.verbose {
		level = slog.LevelDebug
	}
	log := logging.New(os.Stderr, level)
	logging.Adopt(log)

	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	store.StopPolling()
	api.QuietQueues()
	slack.Allow(slack.Server)
	slack.WaitTurn()
	c, err := start(ctx, log)
	if c != nil && err != nil {
		err = detached.Running(err.Error())
	}
	if parent != nil {
		parent.Report(err)
	}
	if c == nil {
		return err
	}
	notify()
	go memory.GiveBack(ctx)
	switch {
	case err != nil:
		fmt.Fprintln(cmd.ErrOrStderr(), "yawl:", err)
	case parent == nil:
		announce(cmd, dir, began)
	default:
		log.Info("ready", "after", time.Since(began).Round(time.Millisecond))
	}

	select {
	case <-ctx.Done():
	case <-c.Failed():
	}
	if errors.Is(context.Cause(ctx), errInterrupted) {
		return c.Down()
	}
	return c.Stop()
}

// serviceManager returns the function that tells systemd, if it waits, that yawl is ready. The
// socket is taken out of the environment, where the API library and runc would each find a use for it.
func serviceManager() (notify func()) {
	const variable = "NOTIFY_SOCKET"
	socket := os.Getenv(variable)
	_ = os.Unsetenv(variable)
	return func() {
		if conn, err := net.Dial("unixgram", socket); err == nil {
			_, _ = conn.Write([]byte("READY=1")) // systemd reports a service that stays silent
			_ = conn.Close()
		}
	}
}

// untilSignal ends the context on SIGTERM, or with errInterrupted on Ctrl-C. A second signal kills.
func untilSignal(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		defer signal.Stop(signals)
		select {
		case s := <-signals:
			if s == os.Interrupt {
				cancel(errInterrupted)
			}
			cancel(errors.New("told to stop"))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

func announce(cmd *cobra.Command, dir datadir.Dir, began time.Time) {
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "yawl is ready after %.2f s.\n", time.Since(began).Seconds())
	switch {
	case !dir.Has(datadir.Kubeconfig):
	case strings.ContainsRune(string(dir), os.PathListSeparator):
		fmt.Fprintln(out, "Use `yawl kubectl`. KUBECONFIG cannot name a path with a ':', so for other tools save what `yawl kubeconfig` prints.")
	default:
		fmt.Fprintf(out, "Use `yawl kubectl`, or any other tool with KUBECONFIG=%s\n", dir.Path(datadir.Kubeconfig))
	}
}
