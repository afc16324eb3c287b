//go:build linux

package node

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/yawl-dev/yawl/internal/node/cgroup"
	"github.com/yawl-dev/yawl/internal/node/hostdir"
	"github.com/yawl-dev/yawl/internal/node/image"
	"github.com/yawl-dev/yawl/internal/node/runtime"
)

// A Machine is what a node needs of its host. It takes no API to open one, so that can be done while the API starts.
type Machine struct {
	log   *slog.Logger
	paths paths
	// opened is closed once failure, or else all that follows it, is set.
	opened  chan struct{}
	failure error

	listener       net.Listener
	cgroups        *cgroup.Root
	runtime        *runtime.Runtime
	runtimeVersion string
	images         *image.Store
	// kubeletDir is where plugins and the node meet.
	kubeletDir string
}

// OpenMachine returns at once, and the agent that is given the machine reports a failure.
func OpenMachine(dataDir string, log *slog.Logger) *Machine {
	m := &Machine{log: log.With("part", "node"), paths: paths(dataDir), opened: make(chan struct{})}
	go func() {
		defer close(m.opened)
		m.failure = m.open()
	}()
	return m
}

// Close frees the node's port. All else stays on the host until Teardown.
func (m *Machine) Close() {
	<-m.opened
	if m.listener != nil {
		_ = m.listener.Close() // the agent may have done so
	}
}

func (m *Machine) open() (err error) {
	m.listener, err = net.Listen("tcp", ":"+strconv.Itoa(Port))
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("port %d is in use, probably by a kubelet or another yawl: stop that, or use --no-node", Port)
	} else if err != nil {
		return err
	}
	// This may move the process to another cgroup, where the supervisor must follow it.
	if m.cgroups, err = cgroup.Open(m.paths.node()); err != nil {
		return err
	}
	if err := runtime.CheckDisk(m.paths.node()); err != nil {
		return err
	}
	if m.runtime, err = runtime.Open(m.paths.run(), m.paths.seccomp(), m.paths.supervisorLog()); err != nil {
		return err
	}
	if m.runtimeVersion, err = m.runtime.Version(); err != nil {
		return err
	}
	if m.images, err = image.Open(m.paths.images()); err != nil {
		return err
	}
	m.showLogs()
	m.showKubeletDir()
	return nil
}

// showLogs never fails: pods run the same with no collector to read them.
func (m *Machine) showLogs() {
	for _, dir := range []hostdir.Dir{hostdir.PodLogs, hostdir.ContainerLogs} {
		if err := dir.Show(m.paths.node()); err != nil {
			m.log.Warn("log collectors will not find this node's logs in "+string(dir), "use", dir.In(m.paths.node()), "error", err)
		}
	}
}

// Where the usual folder cannot be had, plugins can be pointed at the node's own, as on distributions that move the kubelet's.
func (m *Machine) showKubeletDir() {
	m.kubeletDir = string(hostdir.Kubelet)
	if err := hostdir.Kubelet.Show(m.paths.node()); err != nil {
		m.kubeletDir = hostdir.Kubelet.In(m.paths.node())
		m.log.Warn("CSI drivers and device plugins will not find this node at "+string(hostdir.Kubelet), "use", m.kubeletDir, "error", err)
	}
	// Plugins' manifests mount these with the type Directory, which needs them to exist.
	for _, name := range []string{"plugins", "plugins_registry", "device-plugins", "pods"} {
		if err := os.MkdirAll(filepath.Join(m.kubeletDir, name), 0o750); err != nil {
			m.log.Warn("cannot make a folder for plugins", "error", err)
		}
	}
}
