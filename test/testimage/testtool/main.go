// Testtool does in a test container what a shell cannot.
//
//	testtool wait                     do nothing
//	testtool serve [FLAGS]            answer requests, and print a line for each (see serve.go)
//	    -http :8080  -https ADDR  -grpc ADDR  -udp ADDR  -text REPLY (default: the host name)
//	testtool get [-k] [-ca FILE] [-token FILE] [-timeout 5s] URL
//	                                  print the body; fail unless the status is below 400
//	testtool udp [-from ADDR] ADDR    send a datagram, and print the reply
//	testtool dns [a|cname|srv|ptr|txt] NAME
//	                                  print the sorted answers
//	testtool alloc MIB                fill memory, print "allocated", and wait
//	testtool burn [THREADS]           use the CPU
//	testtool hostname                 print the host name
//	testtool addrs                    print the addresses of all interfaces
//	testtool syscall NUMBER [ARG...]  make a system call, and fail if it does
//
// Commands that do not end by themselves exit with 0 on SIGTERM.
package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
)

var commands = map[string]func(args []string) error{
	"wait":     func([]string) error { return wait() },
	"serve":    serve,
	"get":      get,
	"udp":      udp,
	"dns":      dns,
	"alloc":    alloc,
	"burn":     burn,
	"hostname": hostname,
	"addrs":    addrs,
	"syscall":  rawSyscall,
}

var errUsage = errors.New("wrong arguments: see `go doc ./test/testimage/testtool`")

func main() {
	err := errUsage
	if len(os.Args) > 1 && commands[os.Args[1]] != nil {
		err = commands[os.Args[1]](os.Args[2:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "testtool:", err)
		os.Exit(1)
	}
}

func wait() error {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	<-stop
	return nil
}

func alloc(args []string) error {
	if len(args) != 1 {
		return errUsage
	}
	mib, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	memory := make([]byte, mib<<20)
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	fmt.Println("allocated")
	defer runtime.KeepAlive(memory)
	return wait()
}

func burn(args []string) (err error) {
	threads := 1
	if len(args) > 0 {
		if threads, err = strconv.Atoi(args[0]); err != nil {
			return err
		}
	}
	for range threads {
		go func() {
			for n := 0; ; n++ {
				runtime.KeepAlive(n)
			}
		}()
	}
	return wait()
}

func hostname([]string) error {
	name, err := os.Hostname()
	fmt.Println(name)
	return err
}

func addrs([]string) error {
	all, err := net.InterfaceAddrs()
	for _, addr := range all {
		fmt.Println(addr)
	}
	return err
}

func rawSyscall(args []string) error {
	var words [4]uintptr
	if len(args) == 0 || len(args) > len(words) {
		return errUsage
	}
	for i, arg := range args {
		n, err := strconv.ParseUint(arg, 0, 64)
		if err != nil {
			return err
		}
		words[i] = uintptr(n)
	}
	if _, _, errno := syscall.Syscall(words[0], words[1], words[2], words[3]); errno != 0 {
		return errno
	}
	return nil
}
