//go:build linux

package cgroup

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/yawl-dev/yawl/test/sandbox"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Root {
	t.Helper()
	root, err := Open(dir)
	check(t, err)
	return root
}

// join moves a process into g in every hierarchy, as a runtime would.
func join(t *testing.T, g Group, pid int) {
	t.Helper()
	check(t, g.mkdir())
	for _, h := range g.tree.hierarchies {
		check(t, write(path.Join(h.mount, g.path), "cgroup.procs", strconv.Itoa(pid)))
	}
}

// start runs a script that does nothing before it is in g. It returns once the script has printed something.
func start(t *testing.T, g Group, script string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command("sh", "-c", "read go; "+script)
	in, err := cmd.StdinPipe()
	check(t, err)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	join(t, g, cmd.Process.Pid)
	check(t, in.Close())
	_, err = io.ReadFull(out, make([]byte, 1))
	check(t, err)
	return cmd
}

func allGroups() (dirs []string) {
	walk(top, func(dir string) { dirs = append(dirs, dir) })
	return dirs
}

func TestTeardownLeavesTheTreeAsItWas(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	// On v1 a process is often deeper in one hierarchy than in the others.
	tree, err := discover()
	check(t, err)
	if !tree.unified {
		check(t, os.MkdirAll(tree.dir("memory", "/user/session"), 0o755))
		check(t, write(tree.dir("memory", "/user/session"), "cgroup.procs", "0"))
	}
	before := allGroups()

	dir, otherDir := t.TempDir(), t.TempDir()
	root, other := open(t, dir), open(t, otherDir)
	if path.Dir(root.group.path) != path.Dir(other.group.path) || root.group.path == other.group.path {
		t.Fatalf("two nodes have the groups %s and %s", root.group.path, other.group.path)
	}
	if !tree.unified && path.Dir(root.group.path) != "/user/session" {
		t.Errorf("%s is not below this process", root.group.path)
	}
	process := start(t, root.Pod("a").Child("app"), "sleep 600 & echo; wait")
	bystander := start(t, other.Pod("b").Child("app"), "echo; exec sleep 600")
	if pods := root.Pods(); !slices.Equal(pods, []types.UID{"a"}) {
		t.Errorf("pods: %v", pods)
	}

	check(t, Teardown(dir))
	if process.Wait() == nil {
		t.Error("the pod's process was not killed")
	}
	if pids := other.Pod("b").Processes(); !slices.Equal(pids, []int{bystander.Process.Pid}) {
		t.Errorf("the other node has the processes %v", pids)
	}
	check(t, Teardown(otherDir))
	check(t, Teardown(otherDir))
	if after := allGroups(); !slices.Equal(after, before) {
		t.Errorf("before: %q\nafter:  %q", before, after)
	}
}

func TestARestartFromAnotherCgroupFindsTheSameRoot(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	dir := t.TempDir()
	first := open(t, dir)
	join(t, Group{first.group.tree, "/terminal"}, os.Getpid())
	if second := open(t, dir); second.group.path != first.group.path {
		t.Errorf("the root moved from %s to %s", first.group.path, second.group.path)
	}

	clone := path.Join(t.TempDir(), "clone")
	check(t, os.CopyFS(clone, os.DirFS(dir)))
	if open(t, clone).group.path == first.group.path {
		t.Error("a copy of the directory shares the original's cgroup")
	}
}

func TestUsageAndOOMKills(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	root := open(t, t.TempDir())
	pod := root.Pod("a")
	check(t, pod.Create(Limits{RequestMilliCPU: 100, MilliCPU: 500, Memory: 32 << 20}))

	start(t, pod.Child("modest"), `kept=$(head -c 4000000 /dev/zero | tr '\0' x); echo; sleep 600; :`)
	usage, err := pod.Usage()
	check(t, err)
	if usage.CPU == 0 || usage.WorkingSet < 4e6 || usage.WorkingSet > 32<<20 || usage.RSS < 3e6 {
		t.Errorf("a pod that holds 4 MB uses %+v", usage)
	}
	if node := root.NodeUsage(); node.CPU < usage.CPU || node.WorkingSet < usage.WorkingSet {
		t.Errorf("the node uses %+v, less than its pod", node)
	}

	if start(t, pod.Child("greedy"), "echo; exec tail /dev/zero").Wait() == nil || !pod.Child("greedy").OOMKilled() || pod.Child("modest").OOMKilled() {
		t.Errorf("out of memory: greedy %v, modest %v", pod.Child("greedy").OOMKilled(), pod.Child("modest").OOMKilled())
	}
	check(t, pod.Remove())
	if _, err := pod.Usage(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("usage of a removed group: %v", err)
	}
}

func container(limits ...string) corev1.Container {
	list := corev1.ResourceList{}
	for pair := range slices.Chunk(limits, 2) {
		list[corev1.ResourceName(pair[0])] = resource.MustParse(pair[1])
	}
	return corev1.Container{Resources: corev1.ResourceRequirements{Requests: list, Limits: list}}
}

func TestALimitAboveTheCapIsLowered(t *testing.T) {
	for name, option := range map[string]sandbox.Option{"visible": sandbox.CPUCap(0.75), "hidden": sandbox.HiddenCPUCap(0.75)} {
		t.Run(name, func(t *testing.T) {
			if !sandbox.Enter(t, option) {
				return
			}
			root := open(t, t.TempDir())
			pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{container("cpu", "4")}}}
			limits, lowered := root.ContainerLimits(pod, &pod.Spec.Containers[0])
			check(t, root.Pod("a").Create(root.PodLimits(pod)))
			check(t, root.Pod("a").Child("app").Create(limits))
			if name == "hidden" && root.Unified() {
				return // v2 accepts the limit, and has no way to learn of the cap
			}
			if c := root.Capacity(); c.MilliCPU != 750 || c.HostMilliCPU < 1000 || limits.MilliCPU != 750 || !lowered {
				t.Errorf("capacity %+v, limits %+v, lowered %v", c, limits, lowered)
			}
		})
	}
}

func TestCapacityHeedsAMemoryCap(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	capped := Group{open(t, t.TempDir()).group.tree, "/capped"}
	check(t, capped.Create(Limits{Memory: 256 << 20}))
	join(t, capped, os.Getpid())
	if c := open(t, t.TempDir()).Capacity(); c.Memory != 256<<20 || c.HostMemory <= c.Memory {
		t.Errorf("capacity %+v", c)
	}
}

func TestPodLimits(t *testing.T) {
	type containers = []corev1.Container
	both, cpuOnly := container("cpu", "1", "memory", "100"), container("cpu", "500m")
	for name, test := range map[string]struct {
		spec corev1.PodSpec
		want Limits
	}{
		"none":           {corev1.PodSpec{Containers: containers{{}}}, Limits{}},
		"summed":         {corev1.PodSpec{Containers: containers{both, both}}, Limits{2000, 2000, 200}},
		"one is missing": {corev1.PodSpec{Containers: containers{both, cpuOnly}}, Limits{1500, 1500, 0}},
		"a free init":    {corev1.PodSpec{InitContainers: containers{{}}, Containers: containers{both}}, Limits{1000, 0, 0}},
		"the pod's own":  {corev1.PodSpec{Resources: &both.Resources, Containers: containers{{}}}, Limits{1000, 1000, 100}},
		"absurd":         {corev1.PodSpec{Containers: containers{container("cpu", "1e18")}}, Limits{maxMilliCPU, maxMilliCPU, 0}},
	} {
		if got := new(Root).PodLimits(&corev1.Pod{Spec: test.spec}); got != test.want {
			t.Errorf("%s: got %+v, want %+v", name, got, test.want)
		}
	}
}
