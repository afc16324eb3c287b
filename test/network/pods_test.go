//go:build linux

package network

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/network"
	"github.com/yawl-dev/yawl/test/sandbox"
)

// enter is sandbox.Enter for a test that may run beside others. It returns nil outside.
func enter(t *testing.T) *cluster {
	t.Helper()
	if t.Parallel(); !sandbox.Enter(t) {
		return nil
	}
	return newCluster(t)
}

func TestPodsReachEachOtherAndTheOutside(t *testing.T) {
	c := enter(t)
	if c == nil {
		return
	}
	n := c.node("one", "10.99.0.11")
	a, b := n.pod("a", ""), n.pod("b", "")
	n.serve(7000)
	c.outside.serve(7000)

	// With no waiting: the first packet must get through.
	expect(t, "^b:8080 from 10.244.0.2$", a.tcp(b.at(8080)))
	expect(t, "^a:8080 from 127.0.0.1$", a.tcp("127.0.0.1:8080"))
	expect(t, "^a:8080 from 10.244.0.1$", n.tcp(a.at(8080)))
	expect(t, "^one:7000 from 10.244.0.2$", a.tcp(n.at(7000)))
	a.reaches(c.outside.at(7000), "^outside:7000 from 10.99.0.11$")

	t.Log("a pod cannot use another's address")
	a.must(func() error {
		return netlink.AddrAdd(must(netlink.LinkByName("eth0")), must(netlink.ParseAddr("10.244.0.99/32")))
	})
	var listener net.PacketConn
	b.must(func() (err error) { listener, err = net.ListenPacket("udp4", ":7001"); return err })
	for _, source := range []string{"10.244.0.99", a.ip} {
		a.must(func() error {
			_, err := must(net.ListenPacket("udp4", source+":0")).WriteTo([]byte("?"), must(net.ResolveUDPAddr("udp4", b.at(7001))))
			return err
		})
	}
	_, first, _ := listener.ReadFrom(make([]byte, 1))
	expect(t, "^"+a.ip+":", first.String())
}

func TestHostPorts(t *testing.T) {
	c := enter(t)
	if c == nil {
		return
	}
	n := c.node("one", "10.99.0.11")
	flow := must(c.outside.dial("udp4", n.at(53)))
	expect(t, "refused", ping(flow))

	web := n.pod("web", "",
		corev1.ContainerPort{ContainerPort: 8080, HostPort: 80},
		corev1.ContainerPort{ContainerPort: 8080, HostPort: 53, Protocol: corev1.ProtocolUDP},
		corev1.ContainerPort{ContainerPort: 9090, HostPort: 90, HostIP: "127.0.0.1"})
	other := n.pod("other", "")
	c.outside.reaches(n.at(80), "^web:8080 from 10.99.0.254$")
	n.reaches(n.at(80), "^web:8080")
	n.reaches("127.0.0.1:80", "^web:8080 from 10.244.0.1$")
	other.reaches(n.at(80), "^web:8080 from "+other.ip+"$")
	web.reaches(n.at(80), "^web:8080 from 10.244.0.1$")
	n.reaches("127.0.0.1:90", "^web:9090")
	expect(t, "refused", c.outside.tcp(n.at(90)))
	eventually(t, "^web:8080", func() string { return ping(flow) })

	web.delete(0)
	c.outside.reaches(n.at(80), "refused")
}

func TestAddressesSurviveAndNeverLeak(t *testing.T) {
	c := enter(t)
	if c == nil {
		return
	}
	n := c.node("one", "10.99.0.11")
	web := n.pod("web", "app: web", corev1.ContainerPort{ContainerPort: 8080, HostPort: 80})
	service := c.service("web", "selector: {app: web}, ports: [{port: 80, targetPort: http}]").Spec.ClusterIP + ":80"
	n.reaches(service, "^web")
	open := must(n.dial("tcp4", service))

	// The node dies while it attaches some of these.
	var pods []*pod
	for i := range 50 {
		if pods = append(pods, n.createPod(fmt.Sprint("p", i), "")); i == 25 {
			n.kill()
		}
	}
	expect(t, "^web", n.tcp(service))
	pods[0].delete(0)
	pods = pods[1:]
	n.start()

	seen := map[string]bool{web.ip: true}
	for _, p := range pods {
		if p.await(); seen[p.ip] {
			t.Errorf("%s was given twice", p.ip)
		}
		seen[p.ip] = true
		expect(t, "^web:8080 from "+p.ip+"$", p.tcp(service))
	}
	expect(t, "^web", c.outside.tcp(n.at(80)))
	expect(t, "^web", ping(open))

	for _, p := range pods {
		p.delete(0)
	}
	eventually(t, "^1 leases, 1 links$", func() string {
		return fmt.Sprintf("%d leases, %d links", len(must(os.ReadDir(filepath.Join(n.dir, "pods")))), strings.Count(n.snapshot(), "link yawlp"))
	})
}

func TestCheckFindsNothingMissing(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	if lacks := network.Check(); len(lacks) > 0 {
		t.Error(lacks)
	}
}
