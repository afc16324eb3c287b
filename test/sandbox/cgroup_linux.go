package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	cgroupMount = "/sys/fs/cgroup"
	cpuPeriod   = 100_000 // microseconds; the kernel's default

	// callersLeaf takes in the processes of the caller's group on cgroup v2,
	// where a group cannot both hold processes and hand controllers down. It
	// stays, because other test programs may be in it.
	callersLeaf = "sandbox-callers"
)

// A cgroup is the sandbox's place in one hierarchy.
type cgroup struct {
	// Controllers is as in /proc/self/cgroup: empty for cgroup v2.
	Controllers string
	// Outer is a child of the caller's group. The sandbox lives one level further down.
	Outer string
}

func (c cgroup) inner() string { return filepath.Join(c.Outer, "host") }

func (c cgroup) has(controller string) bool {
	return slices.Contains(strings.Split(c.Controllers, ","), controller)
}

func (c cgroup) mountPoint() string {
	return filepath.Join(cgroupMount, strings.TrimPrefix(c.Controllers, "name="))
}

// makeCgroups returns the groups it has begun to make, also with an error.
func makeCgroups(name string, l limits) ([]cgroup, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimSpace(string(own)), "\n")
	var groups []cgroup
	for _, line := range lines {
		fields := strings.SplitN(line, ":", 3)
		c := cgroup{Controllers: fields[1]}
		if c.Controllers == "" && len(lines) > 1 {
			continue // a hybrid machine has its controllers on v1
		}
		parent := strings.TrimSuffix(filepath.Join(c.mountPoint(), fields[2]), "/"+callersLeaf)
		if _, err := os.Stat(parent); err != nil {
			// A container without a cgroup namespace has its own group mounted as the top.
			parent = c.mountPoint()
		}
		c.Outer = filepath.Join(parent, name)
		groups = append(groups, c)
		if err := c.create(l); err != nil {
			return groups, err
		}
	}
	return groups, nil
}

func (c cgroup) create(l limits) error {
	for _, dir := range []string{c.Outer, c.inner()} {
		err := os.Mkdir(dir, 0o755)
		switch {
		case err != nil:
		case c.Controllers == "":
			err = delegate(filepath.Dir(dir))
		case c.has("cpuset"):
			err = errors.Join(inherit(dir, "cpuset.cpus"), inherit(dir, "cpuset.mems"))
		}
		if err != nil {
			return err
		}
	}
	capped := c.inner()
	if l.hidden {
		capped = c.Outer
	}
	switch quota := strconv.Itoa(int(l.cpus * cpuPeriod)); {
	case l.cpus != 0 && c.Controllers == "":
		return write(capped, "cpu.max", quota)
	case l.cpus != 0 && c.has("cpu"):
		return write(capped, "cpu.cfs_quota_us", quota)
	}
	return nil
}

// delegate hands all of a v2 group's controllers to its children.
func delegate(dir string) error {
	available, err := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
	if err != nil {
		return err
	}
	enable := "+" + strings.Join(strings.Fields(string(available)), " +")
	for range 100 { // processes may be born while others are being moved
		if err = write(dir, "cgroup.subtree_control", enable); !errors.Is(err, unix.EBUSY) {
			break
		}
		leaf := filepath.Join(dir, callersLeaf)
		if err := os.MkdirAll(leaf, 0o755); err != nil {
			return err
		}
		pids, err := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
		if err != nil {
			return err
		}
		for pid := range strings.FieldsSeq(string(pids)) {
			if err := write(leaf, "cgroup.procs", pid); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
		}
	}
	return err
}

func inherit(dir, file string) error {
	value, err := os.ReadFile(filepath.Join(filepath.Dir(dir), file))
	if err != nil {
		return err
	}
	return write(dir, file, string(value))
}

func write(dir, file, value string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(value), 0o644)
}

// joinCgroups moves this process into the groups, and makes them the roots of all it can see.
func joinCgroups(groups []cgroup) error {
	for _, c := range groups {
		if err := write(c.inner(), "cgroup.procs", "0"); err != nil {
			return err
		}
	}
	return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWCGROUP))
}

func mountCgroups(groups []cgroup) error {
	if groups[0].Controllers == "" {
		return mount("cgroup2", cgroupMount, "cgroup2", 0, "")
	}
	if err := mount("cgroup", cgroupMount, "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	for _, c := range groups {
		options := c.Controllers
		if strings.HasPrefix(options, "name=") {
			options = "none," + options
		}
		if err := os.Mkdir(c.mountPoint(), 0o755); err != nil {
			return err
		}
		if err := mount("cgroup", c.mountPoint(), "cgroup", 0, options); err != nil {
			return err
		}
		if names := strings.Split(c.Controllers, ","); len(names) > 1 {
			for _, name := range names {
				if err := os.Symlink(c.Controllers, filepath.Join(cgroupMount, name)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func removeCgroups(groups []cgroup) error {
	var errs []error
	for _, c := range groups {
		errs = append(errs, removeCgroup(c.Outer))
	}
	return errors.Join(errs...)
}

func removeCgroup(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeCgroup(filepath.Join(dir, entry.Name())))
		}
	}
	if err != nil {
		return err
	}
	// A killed process leaves its group a moment after it is reaped, and v1 has no event for that.
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		switch err := unix.Rmdir(dir); {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EBUSY) || time.Now().After(deadline):
			return fmt.Errorf("remove cgroup %s: %w", dir, err)
		}
	}
}
