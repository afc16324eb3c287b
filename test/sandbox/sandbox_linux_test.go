package sandbox_test

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/yawl-dev/yawl/test/sandbox"
)

func TestHostIsItsOwn(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	if name, _ := os.Hostname(); name != sandbox.Hostname || os.Getppid() != 1 {
		t.Errorf("on host %q under process %d, want %q under init", name, os.Getppid(), sandbox.Hostname)
	}
	if links, err := net.Interfaces(); err != nil || len(links) != 2 {
		t.Errorf("links are %v, %v; want lo and eth0", links, err)
	}
	for line := range strings.Lines(read(t, "/proc/self/cgroup")) {
		if !strings.HasSuffix(line, ":/\n") {
			t.Errorf("cgroup %q is not a root", line)
		}
	}
}

func TestOrphansAreReaped(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	pid, err := exec.Command("sh", "-c", "sleep 0.05 & echo $!").Output()
	if err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		if _, err := os.Stat("/proc/" + string(bytes.TrimSpace(pid))); err != nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal("the orphan is still there")
		}
	}
}

func TestCPUCap(t *testing.T) {
	for name, c := range map[string]struct {
		option  sandbox.Option
		visible bool
	}{
		"on the root":    {sandbox.CPUCap(1.5), true},
		"above the root": {sandbox.HiddenCPUCap(1.5), false},
	} {
		t.Run(name, func(t *testing.T) {
			if !sandbox.Enter(t, c.option) {
				return
			}
			file := "/sys/fs/cgroup/cpu.max"
			if _, err := os.Stat(file); err != nil {
				file = "/sys/fs/cgroup/cpu/cpu.cfs_quota_us"
			}
			if quota := read(t, file); strings.HasPrefix(quota, "150000") != c.visible {
				t.Errorf("%s holds %q", file, quota)
			}
		})
	}
}

func TestHostsReachEachOther(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	listener, err := net.Listen("tcp", sandbox.Address+":80")
	if err != nil {
		t.Fatal(err)
	}
	other := sandbox.AddHost(t, "other", "10.99.0.2")
	err = other.Do(func() error {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err == nil && !strings.HasPrefix(conn.LocalAddr().String(), other.Address+":") {
			t.Errorf("connected from %s", conn.LocalAddr())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestFailureIsRelayed(t *testing.T) {
	const failing = "SANDBOX_TEST_FAILS"
	if os.Getenv(failing) != "" {
		if sandbox.Enter(t) {
			t.Error("said inside")
		}
		return
	}
	if os.Geteuid() != 0 {
		sandbox.Skip(t, "this test needs root, to make a sandbox")
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), failing+"=1")
	if out, err := cmd.CombinedOutput(); err == nil || !bytes.Contains(out, []byte("said inside")) {
		t.Errorf("got %v with output:\n%s", err, out)
	}
}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
