//go:build linux

package supervisor

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLetThrough(t *testing.T) {
	for script, passes := range map[string]bool{`printf 0 >"$0"`: true, "exit 1": false} {
		path := filepath.Join(t.TempDir(), "exec.fifo")
		if err := unix.Mkfifo(path, 0o600); err != nil {
			t.Fatal(err)
		}
		process := exec.Command("sh", "-c", script, path)
		if err := process.Start(); err != nil {
			t.Fatal(err)
		}
		gate, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			t.Fatal(err)
		}
		err = letThrough(gate, process.Process.Pid)
		gate.Close()
		_ = process.Wait() // One fails on purpose.

		_, statErr := os.Stat(path)
		if gone := statErr != nil; (err == nil) != passes || gone != passes {
			t.Errorf("%s: the error is %v, and the gate is gone: %t", script, err, gone)
		}
	}
}
