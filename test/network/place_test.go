//go:build linux

package network

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/yawl-dev/yawl/test/sandbox"
)

const (
	// patience bounds a failure, and says nothing of speed.
	patience = time.Minute
	// silence is how long a packet must go unanswered to count as dropped.
	// The kernel answers a connection in the caller's own time slice.
	silence = 300 * time.Millisecond
)

// A place is a network namespace to send from and listen in: a pod or a machine.
type place struct {
	t        *testing.T
	name, ip string
	do       func(func() error) error
}

func (p place) must(f func() error) {
	p.t.Helper()
	if err := p.do(f); err != nil {
		p.t.Fatalf("in %s: %v", p.name, err)
	}
}

func (p place) at(port int32) string { return fmt.Sprint(p.ip, ":", port) }

func (p place) accept(address string, handle func(net.Conn)) {
	p.t.Helper()
	var listener net.Listener
	p.must(func() (err error) { listener, err = net.Listen("tcp4", address); return err })
	p.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
}

// serve answers TCP and UDP with the line "NAME:PORT from CLIENT". Over TCP it then echoes.
func (p place) serve(port int) {
	p.t.Helper()
	greeting := func(client net.Addr) []byte {
		ip, _, _ := net.SplitHostPort(client.String())
		return fmt.Appendf(nil, "%s:%d from %s\n", p.name, port, ip)
	}
	p.accept(fmt.Sprint(":", port), func(conn net.Conn) {
		if _, err := conn.Write(greeting(conn.RemoteAddr())); err == nil {
			_, _ = io.Copy(conn, conn)
		}
	})
	var socket net.PacketConn
	p.must(func() (err error) { socket, err = net.ListenPacket("udp4", fmt.Sprint(":", port)); return err })
	p.t.Cleanup(func() { _ = socket.Close() })
	go func() {
		buffer := make([]byte, 1)
		for _, client, err := socket.ReadFrom(buffer); err == nil; _, client, err = socket.ReadFrom(buffer) {
			_, _ = socket.WriteTo(greeting(client), client)
		}
	}()
}

func (p place) dial(protocol, address string) (conn net.Conn, err error) {
	err = p.do(func() error { conn, err = net.DialTimeout(protocol, address, silence); return err })
	return conn, err
}

// tcp returns the server's greeting, "refused" or "dropped".
func (p place) tcp(address string) string {
	conn, err := p.dial("tcp4", address)
	if err != nil {
		return outcome("", err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience / 6)) // the server may be deleted in between
	return outcome(bufio.NewReader(conn).ReadString('\n'))
}

// udp is tcp for one datagram.
func (p place) udp(address string) string {
	conn := must(p.dial("udp4", address))
	defer conn.Close()
	return ping(conn)
}

func ping(conn net.Conn) string {
	_ = conn.SetDeadline(time.Now().Add(silence))
	if _, err := conn.Write([]byte("?")); err != nil {
		return outcome("", err)
	}
	return outcome(bufio.NewReader(conn).ReadString('\n'))
}

func outcome(line string, err error) string {
	switch {
	case err == nil:
		return strings.TrimSpace(line)
	case errors.Is(err, syscall.ECONNREFUSED):
		return "refused"
	case os.IsTimeout(err):
		return "dropped"
	default:
		return err.Error()
	}
}

// reaches waits until a TCP connection to address has an outcome that matches pattern.
func (p place) reaches(address, pattern string) {
	p.t.Helper()
	eventually(p.t, pattern, func() string { return p.tcp(address) })
}

func (p place) reachesUDP(address, pattern string) {
	p.t.Helper()
	eventually(p.t, pattern, func() string { return p.udp(address) })
}

// spread waits until the servers that answer many connections are exactly those that pattern matches, as "a b".
func (p place) spread(address, pattern string) {
	p.t.Helper()
	eventually(p.t, "^("+pattern+")$", func() string {
		servers := map[string]bool{}
		for range 60 {
			name, _, _ := strings.Cut(p.tcp(address), ":")
			servers[name] = true
		}
		return strings.Join(slices.Sorted(maps.Keys(servers)), " ")
	})
}

func (p place) get(url string) string {
	client := http.Client{Timeout: patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(_ context.Context, protocol, address string) (net.Conn, error) { return p.dial(protocol, address) },
	}}
	response, err := client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body := string(must(io.ReadAll(response.Body)))
	if response.StatusCode != http.StatusOK {
		return response.Status + " " + body
	}
	return body
}

// run runs one of the programs that other people's firewalls are made with.
func (p place) run(command string) (output string) {
	p.t.Helper()
	words := strings.Fields(command)
	if _, err := exec.LookPath(words[0]); err != nil {
		sandbox.Skip(p.t, "this test needs the program %s", words[0])
	}
	p.must(func() error {
		out, err := exec.Command(words[0], words[1:]...).CombinedOutput()
		if output = string(out); err != nil {
			return fmt.Errorf("%s: %w: %s", command, err, out)
		}
		return nil
	})
	return output
}

func (p place) mtu() (mtu string) {
	p.must(func() error {
		link, err := net.InterfaceByName("eth0")
		if err == nil {
			mtu = fmt.Sprint(link.MTU)
		}
		return err
	})
	return mtu
}

func eventually(t *testing.T, pattern string, observe func() string) {
	t.Helper()
	want := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if got := observe(); want.MatchString(got) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("got %q, want a match for %q", got, pattern)
		}
	}
}

// expect is eventually for what must be true already.
func expect(t *testing.T, pattern, got string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("got %q, want a match for %q", got, pattern)
	}
}
