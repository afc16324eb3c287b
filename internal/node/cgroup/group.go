//go:build linux

package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A Group names a cgroup, which may or may not exist.
type Group struct {
	tree *tree
	path string
}

// Child names a group inside g.
func (g Group) Child(name string) Group { return Group{g.tree, path.Join(g.path, name)} }

// Path is the group's cgroupsPath for an OCI runtime.
func (g Group) Path() string { return g.path }

func (g Group) dir(controller string) string { return g.tree.dir(controller, g.path) }

// Create makes the group if need be, and sets its limits.
func (g Group) Create(limits Limits) error {
	if g.tree.standIn {
		return os.MkdirAll(g.dir(""), 0o700)
	}
	if err := g.mkdir(); err != nil {
		return err
	}
	cpu, memory := g.dir("cpu"), g.dir("memory")
	format := func(value int64, none string) string {
		if value == 0 {
			return none
		}
		return strconv.FormatInt(value, 10)
	}
	if g.tree.unified {
		return errors.Join(
			write(cpu, "cpu.weight", strconv.FormatInt(limits.weight(), 10)),
			write(cpu, "cpu.max", fmt.Sprint(format(limits.quota(), "max"), " ", period)),
			write(memory, "memory.max", format(limits.Memory, "max")),
		)
	}
	return errors.Join(
		write(cpu, "cpu.shares", strconv.FormatInt(limits.shares(), 10)),
		write(cpu, "cpu.cfs_quota_us", format(limits.quota(), "-1")),
		limitMemory(memory, format(limits.Memory, "-1")),
	)
}

// limitMemory sets v1's limit. Where a runtime has limited memory and swap
// together, that limit moves along, and may at no time be the lower of the two.
func limitMemory(dir, limit string) error {
	const memory, withSwap = "memory.limit_in_bytes", "memory.memsw.limit_in_bytes"
	if both, ok := number(dir, withSwap); !ok || both > 1<<62 {
		return write(dir, memory, limit)
	}
	if err := write(dir, withSwap, "-1"); err != nil {
		return err
	}
	err := write(dir, memory, limit)
	return errors.Join(err, write(dir, withSwap, strings.Join(words(dir, memory), "")))
}

func (g Group) mkdir() error {
	for _, h := range g.tree.hierarchies {
		if err := g.tree.mkdir(h, g.path); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) mkdir(h hierarchy, group string) error {
	dir := path.Join(h.mount, group)
	parent := path.Dir(dir)
	madeAtOnce := !t.unified && os.Mkdir(dir, 0o755) == nil
	if !madeAtOnce && group != "/" && !exists(dir) {
		if err := t.mkdir(h, path.Dir(group)); err != nil {
			return err
		}
		if t.unified {
			if err := enableControllers(parent); err != nil {
				return err
			}
		}
		if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if slices.Contains(h.controllers, "cpuset") {
		return fillCpuset(dir)
	}
	return nil
}

// A v1 cpuset starts with no CPUs and no memory, and takes no process until it has both.
func fillCpuset(dir string) error {
	const cpus, mems = "cpuset.cpus", "cpuset.mems"
	if len(words(dir, cpus)) > 0 || !exists(path.Join(dir, cpus)) {
		return nil
	}
	inherit := func(file string) error { return write(dir, file, strings.Join(words(path.Dir(dir), file), "")) }
	// The kernel then does this for the groups below.
	return errors.Join(write(dir, "cgroup.clone_children", "1"), inherit(mems), inherit(cpus))
}

// Processes lists the processes in the group and below it.
func (g Group) Processes() (pids []int) {
	if g.tree.standIn {
		return g.followed()
	}
	walk(g.dir("memory"), func(dir string) {
		for _, word := range words(dir, "cgroup.procs") {
			// A process of another PID namespace shows as 0, which kill(2) takes for the caller's own group.
			if pid, _ := strconv.Atoi(word); pid > 0 {
				pids = append(pids, pid)
			}
		}
	})
	return pids
}

// Kill ends every process in the group and below it, and waits until they are gone.
func (g Group) Kill() error {
	if g.tree.unified {
		_ = write(g.dir(""), "cgroup.kill", "1") // outruns a fork bomb, but only since Linux 5.14
	}
	return whileBusy(func() error {
		pids := g.Processes()
		for _, pid := range pids {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
		if len(pids) > 0 {
			return fmt.Errorf("process %d in cgroup %s does not die: %w", pids[0], g.path, unix.EBUSY)
		}
		return nil
	})
}

// Remove kills what is in the group, and removes it with all groups below it.
func (g Group) Remove() error {
	if err := g.Kill(); err != nil {
		return err
	}
	if g.tree.standIn {
		return os.RemoveAll(g.dir(""))
	}
	return whileBusy(func() (err error) {
		for _, h := range g.tree.hierarchies {
			dir := path.Join(h.mount, g.path)
			if rmdir(dir) != nil {
				walk(dir, func(dir string) { err = errors.Join(err, rmdir(dir)) })
			}
		}
		return err
	})
}

// walk visits children before their parent.
func walk(dir string, visit func(dir string)) {
	for _, child := range children(dir) {
		walk(path.Join(dir, child), visit)
	}
	visit(dir)
}

// whileBusy repeats a step that loses to processes which are forking or still
// dying. v1 has no event for the end of that, and it seldom takes a millisecond.
func whileBusy(step func() error) error {
	deadline := time.Now().Add(30 * time.Second)
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if err := step(); !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}
