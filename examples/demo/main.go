//go:build linux

// Demo is `make demo`. It packs examples/hello as an image, and runs demo.sh
// in a network namespace of its own, so that it touches no port or firewall of the host.
package main

import (
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/vishvananda/netlink"

	"github.com/yawl-dev/yawl/examples/pack"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("demo: ", err)
	}
}

func run() error {
	dir, err := os.MkdirTemp("", "yawl-demo")
	if err != nil {
		return err
	}
	image := filepath.Join(dir, "hello.tar")
	defer os.Remove(dir)
	defer os.Remove(image)
	if err := pack.Program(image, "example.com/hello:1", "bin/hello"); err != nil {
		return err
	}

	// A namespace belongs to a thread, and to the processes that it starts.
	runtime.LockOSThread()
	if err := syscall.Unshare(syscall.CLONE_NEWNET); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}); err != nil {
		return err
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // the script gets it too, and cleans up
	script := exec.Command("sh", "examples/demo/demo.sh")
	script.Env = append(os.Environ(), "IMAGE="+image, "YAWL_DATA_DIR="+filepath.Join(dir, "cluster"), "KUBECACHEDIR="+filepath.Join(dir, "cluster", "cache"))
	script.Stdout, script.Stderr = os.Stdout, os.Stderr
	return script.Run()
}
