package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/yawl-dev/yawl/internal/cluster"
	"github.com/yawl-dev/yawl/internal/cluster/datadir"
	"github.com/yawl-dev/yawl/internal/named"
)

// namedFlags describe a named cluster. It remembers them, so only those that are given change it.
type namedFlags struct {
	set *pflag.FlagSet
	// server has the flags that a plain cluster takes too.
	server *cluster.Options

	nodes            int
	publish          []named.Port
	unpublish        []uint
	configFile       string
	config           *named.Config
	docker, projects bool
}

var (
	onlyNamed = []string{"nodes", "publish", "unpublish", "config", "docker", "projects"}
	onlyPlain = []string{"node-name", "node-ip", "cloud-provider", "etcd", "etcd-cafile", "etcd-certfile", "etcd-keyfile", "token"}
)

func (f *namedFlags) addTo(flags *pflag.FlagSet, server *cluster.Options) {
	f.set, f.server = flags, server
	flags.IntVar(&f.nodes, "nodes", 1, "give a named cluster `N` real nodes")
	flags.FuncP("publish", "p", "forward a port of this machine to a named cluster: `[ADDRESS:]HOSTPORT:NODEPORT[/udp]`", func(text string) error {
		for part := range strings.SplitSeq(text, ",") {
			var port named.Port
			if err := port.UnmarshalText([]byte(part)); err != nil {
				return err
			}
			f.publish = append(f.publish, port)
		}
		return nil
	})
	flags.StringVar(&f.configFile, "config", "", "describe a named cluster in this `file`; see \"yawl help config\"")
	flags.BoolVar(&f.docker, "docker", false, "run a named cluster in a Docker container")
	flags.BoolVar(&f.projects, "projects", false, "serve OpenShift's Projects in a named cluster")
}

// given returns the first of the flags that the user has given, or nothing.
func (f *namedFlags) given(names []string) string {
	if i := slices.IndexFunc(names, f.set.Changed); i >= 0 {
		return names[i]
	}
	return ""
}

// start returns when the cluster is ready, and has the images and manifests of its configuration.
func (f *namedFlags) start(ctx context.Context, c *named.Cluster, throwaway bool, progress io.Writer) (outcome *named.Outcome, err error) {
	if flag := f.given(onlyPlain); flag != "" {
		return nil, fmt.Errorf("--%s is for a cluster on the host itself: leave it out, or use sudo and no name", flag)
	}
	f.config = new(named.Config)
	if f.configFile != "" {
		if f.config, err = named.ReadConfig(f.configFile); err != nil {
			return nil, err
		}
	}
	outcome, err = c.Up(ctx, func(spec *named.Spec) error {
		if throwaway {
			spec.Throwaway, spec.Server.Ephemeral = true, true
		}
		return f.edit(c, spec)
	})
	if err != nil {
		return nil, err
	}
	for _, warning := range outcome.Warnings {
		fmt.Fprintln(progress, "Warning:", warning)
	}
	if err := f.furnish(ctx, c, progress); err != nil {
		return nil, fmt.Errorf("the cluster has started, but %w", err)
	}
	return outcome, nil
}

func (f *namedFlags) edit(c *named.Cluster, spec *named.Spec) error {
	isNew := len(spec.Nodes) == 0
	switch {
	case isNew && f.docker:
		spec.Docker = cmp.Or(os.Getenv(named.ImageVariable), named.DefaultImage)
	case f.set.Changed("docker") && f.docker != (spec.Docker != ""):
		return fmt.Errorf("%s cannot move into or out of Docker: leave out --docker, or start afresh with `yawl down %[1]s --wipe`", c.Name)
	case !isNew && f.server.Ephemeral && !spec.Server.Ephemeral:
		return fmt.Errorf("--ephemeral would delete the cluster %s: choose another name, or run `yawl down %[1]s --wipe` first", c.Name)
	}
	if f.configFile != "" {
		if err := spec.Configure(c.Name, f.config); err != nil {
			return err
		}
	}
	if f.set.Changed("nodes") {
		if err := spec.Grow(c.Name, f.nodes); err != nil {
			return err
		}
	}
	for _, port := range f.unpublish {
		if err := spec.Unpublish(int(port)); err != nil {
			return err
		}
	}
	for _, port := range f.publish {
		spec.Publish(port)
	}
	if f.set.Changed("listen") {
		address, err := net.ResolveTCPAddr("tcp4", f.server.Listen)
		if err != nil {
			return fmt.Errorf("--listen takes HOST:PORT with an IPv4 address or a name, such as 0.0.0.0:6443: %w", err)
		}
		spec.Listen = netip.AddrPortFrom(cmp.Or(address.AddrPort().Addr().Unmap(), netip.IPv4Unspecified()), address.AddrPort().Port())
	}
	f.editServer(&spec.Server)
	return nil
}

func (f *namedFlags) editServer(s *named.Server) {
	o := f.server
	// The server runs in another folder.
	absolute := func(path string) string {
		if full, err := filepath.Abs(path); err == nil && path != "" {
			return full
		}
		return path
	}
	f.set.Visit(func(flag *pflag.Flag) {
		switch flag.Name {
		case "projects":
			s.Projects = f.projects
		case "ingress":
			s.NoIngress = !o.Ingress
		case "no-node":
			s.NoNode = o.NoNode
		case "ephemeral":
			s.Ephemeral = s.Ephemeral || o.Ephemeral
		case "verbose":
			s.Verbose = flag.Value.String() == "true"
		case "without":
			s.Without = o.Without
		case "simulated-nodes":
			s.SimulatedNodes = o.SimulatedNodes
		case "pod-cidr":
			s.PodCIDR = o.PodCIDR
		case "service-cidr":
			s.ServiceCIDR = o.ServiceCIDR
		case "audit-log":
			s.AuditLog = absolute(o.Audit.Log)
		case "audit-policy":
			s.AuditPolicy = absolute(o.Audit.Policy)
		case "authentication-config":
			s.Authentication = absolute(o.API.Authentication.ConfigFile)
		}
	})
}

// furnish imports the configuration's images and applies its manifests, as the user would.
func (f *namedFlags) furnish(ctx context.Context, c *named.Cluster, progress io.Writer) error {
	for _, image := range f.config.Images {
		if err := yawlIn(ctx, c, progress, "image", "import", "--", image); err != nil {
			return fmt.Errorf("the image %s is not imported (%w): mend that, and run this again", image, err)
		}
	}
	for _, manifest := range f.config.Manifests {
		source := "--filename=" + manifest
		if isKustomization(manifest) {
			source = "--kustomize=" + manifest
		}
		// On the server, because a large CRD does not fit in the annotation that kubectl would keep.
		if err := yawlIn(ctx, c, progress, "kubectl", "apply", "--server-side", "--force-conflicts", source); err != nil {
			return fmt.Errorf("%s is not applied (%w): mend that, and run this again", manifest, err)
		}
	}
	return nil
}

func isKustomization(dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

// yawlIn runs another command about the cluster.
func yawlIn(ctx context.Context, c *named.Cluster, out io.Writer, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Env = append(os.Environ(), named.Variable+"="+c.Name)
	cmd.Stdout, cmd.Stderr = out, out
	return cmd.Run()
}

// clusterToStart returns nil if `yawl up` is to start a plain cluster.
func (a *app) clusterToStart(f *namedFlags) (*named.Cluster, error) {
	if c, err := a.askedFor(); c != nil || err != nil {
		return c, err
	}
	flag := f.given(onlyNamed)
	switch {
	case flag != "" && a.dirIsGiven():
		return nil, fmt.Errorf("--%s is for a named cluster: give a name, as in `yawl up dev`, and no data directory", flag)
	case flag != "", os.Geteuid() != 0 && !f.server.NoNode && !a.dirIsGiven():
		return findCluster(named.Default)
	}
	return nil, nil
}

// untilInterrupted lets a command undo what it has begun. A second signal kills.
func untilInterrupted(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func upNamed(cmd *cobra.Command, c *named.Cluster, f *namedFlags) error {
	began := time.Now()
	ctx, stop := untilInterrupted(cmd)
	defer stop()
	outcome, err := f.start(ctx, c, false, cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "%s is ready after %.2f s.\n", c.Name, time.Since(began).Seconds())
	for _, node := range outcome.Nodes {
		if node.Stopped {
			fmt.Fprintf(out, "Its node %s is stopped.\n", node.Name)
		}
	}
	if merged := outcome.Merged; merged != nil && merged.Current {
		fmt.Fprintf(out, "Use `yawl kubectl --in %s`, or any other tool: the context %s is current in %s\n", c.Name, merged.Context, merged.File)
	} else {
		fmt.Fprintf(out, "Use `yawl kubectl --in %s`, or any other tool with KUBECONFIG=%s\n", c.Name, c.Dir().Path(datadir.Kubeconfig))
	}
	return nil
}

// configHelp is a help topic, and no command.
func configHelp() *cobra.Command {
	return &cobra.Command{
		Use:   "config",
		Short: "The file of --config",
		Long: `The file of "yawl up NAME --config" and "yawl run --config". All is optional, and paths are relative to the file.

  nodes:                            # the first is the server's
  - {}
  - name: db
    labels: {disk: ssd}
    taints: ["dedicated=db:NoSchedule"]
  ports: ["8080:30080"]             # as --publish
  folders:                          # for hostPath volumes, on every node
  - {host: ./src, node: /src, readOnly: true}
  mirrors:
    docker.io: [https://mirror.example.com]
  projects: true                    # serve OpenShift's Projects
  images: [app.tar, "app:dev"]      # as "yawl image import"
  manifests: [crds/, app.yaml]      # files, folders or URLs, applied in order

The cluster remembers all but images and manifests, which are loaded each time that the file is given.`,
	}
}

// guestCommand is what the host runs in the container of a cluster in Docker.
func (a *app) guestCommand() *cobra.Command {
	hold := &cobra.Command{Use: "hold", Run: func(cmd *cobra.Command, _ []string) {
		signal.Ignore(syscall.SIGCHLD) // which has the kernel collect the container's orphans
		ctx, stop := untilInterrupted(cmd)
		defer stop()
		<-ctx.Done()
	}}
	up := &cobra.Command{Use: "up", RunE: func(cmd *cobra.Command, _ []string) error {
		c, err := findCluster(a.inFlag)
		if err != nil {
			return err
		}
		return c.UpAsGuest(cmd.Context(), cmd.InOrStdin())
	}}
	cmd := group(named.GuestCommand, "", hold, up)
	cmd.Hidden = true
	return cmd
}
