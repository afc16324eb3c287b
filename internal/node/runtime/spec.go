//go:build linux

package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	specs "github.com/opencontainers/runtime-spec/specs-go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/yawl-dev/yawl/internal/node/volume"
)

// ociVersion is the newest that every crun in a current distribution accepts.
const ociVersion = "1.0.2"

const defaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// A placement is what has been made ready on the host for a container.
type placement struct {
	root, sandbox string
	user          specs.User
	pidOf         int
	imageVolumes  []volume.Mount
}

func (h host) spec(c *Container, place placement) (*specs.Spec, error) {
	argv := c.argv()
	if len(argv) == 0 {
		return nil, errors.New("no command specified: the image has none, so the container needs `command`")
	}
	if dir := c.Spec.WorkingDir; dir != "" && !path.IsAbs(dir) {
		return nil, fmt.Errorf("workingDir %q must be an absolute path: start it with /", dir)
	}
	spec := &specs.Spec{
		Version: ociVersion,
		Root:    &specs.Root{Path: place.root},
		Process: &specs.Process{
			Args:        argv,
			Env:         c.environment(),
			Cwd:         path.Join("/", cmp.Or(c.Spec.WorkingDir, c.Image.WorkingDir)),
			Terminal:    c.Spec.TTY,
			User:        place.user,
			OOMScoreAdj: new(max(c.OOMScore, h.lowestOOMScore)),
			Rlimits:     []specs.POSIXRlimit{{Type: "RLIMIT_NOFILE", Soft: h.openFiles, Hard: h.openFiles}},
		},
		Mounts: c.mounts(place),
		Linux:  &specs.Linux{CgroupsPath: c.Cgroup, Resources: c.Resources, Namespaces: c.namespaces(place)},
	}
	for _, m := range c.Mounts {
		if m.Propagation == corev1.MountPropagationBidirectional {
			spec.Linux.RootfsPropagation = "rshared"
		} else if m.Propagation == corev1.MountPropagationHostToContainer && spec.Linux.RootfsPropagation == "" {
			spec.Linux.RootfsPropagation = "rslave"
		}
	}
	if err := h.confine(c, spec); err != nil {
		return nil, err
	}
	return spec, c.addDevices(spec)
}

// inCgroup takes all that needs a cgroup out of the spec, if the container has none. A runtime in a user namespace then does without.
func (c *Container) inCgroup(spec *specs.Spec) *specs.Spec {
	if c.Cgroup == "" {
		spec.Linux.CgroupsPath, spec.Linux.Resources = "", nil
		spec.Mounts = slices.DeleteFunc(spec.Mounts, isCgroupMount)
	}
	return spec
}

// argv follows Kubernetes' rule: a command of the pod's own drops the image's arguments too.
func (c *Container) argv() []string {
	entrypoint := c.Image.Entrypoint
	if slices.Equal(entrypoint, []string{""}) { // which is how a Dockerfile clears that of its base image
		entrypoint = nil
	}
	switch {
	case len(c.Command) > 0:
		return slices.Concat(c.Command, c.Args)
	case len(c.Args) > 0:
		return slices.Concat(entrypoint, c.Args)
	}
	return slices.Concat(entrypoint, c.Image.Cmd)
}

func (c *Container) environment() []string {
	defaults := []string{defaultPath, "HOSTNAME=" + c.Hostname}
	if c.Spec.TTY {
		defaults = append(defaults, "TERM=xterm")
	}
	var env []string
	position := map[string]int{}
	for _, variable := range slices.Concat(defaults, c.Image.Env, c.Env) {
		name, _, ok := strings.Cut(variable, "=")
		if i, seen := position[name]; seen && ok {
			env[i] = variable
		} else if ok {
			position[name], env = len(env), append(env, variable)
		}
	}
	return env
}

// podNamespaces are a container's namespaces, but for those of processes and cgroups.
func (c *Container) podNamespaces(sandbox string) []specs.LinuxNamespace {
	namespaces := []specs.LinuxNamespace{{Type: specs.MountNamespace}}
	if c.NetNS != "" {
		namespaces = append(namespaces,
			specs.LinuxNamespace{Type: specs.NetworkNamespace, Path: c.NetNS},
			specs.LinuxNamespace{Type: specs.UTSNamespace, Path: filepath.Join(sandbox, "uts")})
	}
	if !c.Pod.Spec.HostIPC {
		namespaces = append(namespaces, specs.LinuxNamespace{Type: specs.IPCNamespace, Path: filepath.Join(sandbox, "ipc")})
	}
	return namespaces
}

func (c *Container) namespaces(place placement) []specs.LinuxNamespace {
	namespaces := c.podNamespaces(place.sandbox)
	if place.pidOf != 0 {
		namespaces = append(namespaces, specs.LinuxNamespace{Type: specs.PIDNamespace, Path: fmt.Sprintf("/proc/%d/ns/pid", place.pidOf)})
	} else if !c.Pod.Spec.HostPID {
		namespaces = append(namespaces, specs.LinuxNamespace{Type: specs.PIDNamespace})
	}
	if c.Unified && !c.privileged() {
		namespaces = append(namespaces, specs.LinuxNamespace{Type: specs.CgroupNamespace})
	}
	return namespaces
}

func systemMounts() []specs.Mount {
	mount := func(kind, destination, options string) specs.Mount {
		return specs.Mount{Type: kind, Source: kind, Destination: destination, Options: strings.Split(options, ",")}
	}
	return []specs.Mount{
		mount("proc", "/proc", "nosuid,noexec,nodev"),
		mount("tmpfs", "/dev", "nosuid,strictatime,mode=755,size=65536k"),
		mount("devpts", "/dev/pts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5"),
		mount("mqueue", "/dev/mqueue", "nosuid,noexec,nodev"),
		mount("sysfs", "/sys", "nosuid,noexec,nodev,ro"),
		mount("cgroup", "/sys/fs/cgroup", "nosuid,noexec,nodev,relatime,ro"),
	}
}

// mounts lists parents before their children. Of two at one place, the pod's own wins.
func (c *Container) mounts(place placement) []specs.Mount {
	readOnly := ptr.Deref(c.security().ReadOnlyRootFilesystem, false)
	shm := filepath.Join(place.sandbox, "shm")
	if c.Pod.Spec.HostIPC {
		shm = "/dev/shm"
	}
	binds := []volume.Mount{
		{Source: shm, Destination: "/dev/shm"},
		{Source: filepath.Join(place.sandbox, "hosts"), Destination: "/etc/hosts"},
		{Source: filepath.Join(place.sandbox, "hostname"), Destination: "/etc/hostname", ReadOnly: readOnly},
		{Source: filepath.Join(place.sandbox, "resolv.conf"), Destination: "/etc/resolv.conf", ReadOnly: readOnly},
	}
	if c.Spec.TerminationMessagePath != "" {
		binds = append(binds, volume.Mount{Source: TerminationLog(c.Scratch), Destination: c.Spec.TerminationMessagePath})
	}

	mounts := systemMounts()
	for i, m := range mounts {
		if c.privileged() {
			mounts[i].Options = slices.DeleteFunc(m.Options, func(option string) bool { return option == "ro" })
		}
	}
	for _, bind := range slices.Concat(binds, place.imageVolumes, c.Mounts) {
		m := bindMount(bind)
		mounts = append(slices.DeleteFunc(mounts, func(earlier specs.Mount) bool {
			// Mount points cannot be made in the host's /dev, which has its own.
			insideHostDev := m.Destination == "/dev" && strings.HasPrefix(earlier.Destination, "/dev/") && earlier.Type != "bind"
			return earlier.Destination == m.Destination || insideHostDev
		}), m)
	}
	slices.SortStableFunc(mounts, func(a, b specs.Mount) int {
		return cmp.Compare(strings.Count(a.Destination, "/"), strings.Count(b.Destination, "/"))
	})
	return mounts
}

func bindMount(m volume.Mount) specs.Mount {
	propagation, access := "rprivate", []string{"rw"}
	switch m.Propagation {
	case corev1.MountPropagationHostToContainer:
		propagation = "rslave"
	case corev1.MountPropagationBidirectional:
		propagation = "rshared"
	}
	if m.RecursiveReadOnly {
		access = []string{"ro", "rro"}
	} else if m.ReadOnly {
		access = []string{"ro"}
	}
	return specs.Mount{Type: "bind", Source: m.Source, Destination: path.Join("/", m.Destination), Options: slices.Concat([]string{"rbind", propagation}, access, m.Restrictions)}
}
