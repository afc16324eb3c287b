//go:build linux

package network

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAcrossNodes(t *testing.T) {
	c := enter(t)
	if c == nil {
		return
	}
	one := c.node("one", "10.99.0.11")
	a := one.pod("a", "")
	if expect(t, "1500", a.mtu()); strings.Contains(one.snapshot(), "vxlan") {
		t.Error("a single node has a tunnel")
	}
	two := c.node("two", "10.99.0.12")
	b := two.pod("b", "app: web")
	expect(t, "1450", b.mtu())
	eventually(t, "1450", a.mtu)

	a.reaches(b.at(8080), "^b:8080 from "+a.ip+"$")
	b.reaches(a.at(8080), "^a:8080 from 10.244.1.2$")
	one.reaches(b.at(8080), "^b:8080 from 10.244.0.1$")
	one.serve(7000)
	b.reaches("10.244.0.1:7000", "^one:7000 from "+b.ip+"$")
	b.reaches(one.at(7000), "^one:7000 from 10.99.0.12$")

	t.Log("full packets cross")
	conn := must(a.dial("tcp4", b.at(8080)))
	c.check(conn.SetDeadline(time.Now().Add(patience)))
	sent, echo := bytes.Repeat([]byte("yawl"), 1<<20), bufio.NewReader(conn)
	go func() { _, _ = conn.Write(sent) }()
	must(echo.ReadString('\n'))
	if !bytes.Equal(must(io.ReadAll(io.LimitReader(echo, int64(len(sent))))), sent) {
		t.Error("the echo differs")
	}

	service := c.service("web", webPorts+", type: NodePort")
	clusterIP, nodePort := service.Spec.ClusterIP+":80", service.Spec.Ports[0].NodePort
	a.reaches(clusterIP, "^b:8080 from "+a.ip+"$")
	one.reaches(clusterIP, "^b")
	c.outside.reaches(one.at(nodePort), "^b:8080 from 10.244.0.1$")
	c.outside.reaches(two.at(nodePort), "^b:8080 from 10.244.1.1$")
	c.outside.reachesUDP(one.at(service.Spec.Ports[1].NodePort), "^b")

	t.Log("a node moves to another address")
	two.must(func() error {
		eth0 := must(netlink.LinkByName("eth0"))
		return errors.Join(netlink.AddrDel(eth0, must(netlink.ParseAddr(two.ip+"/24"))), netlink.AddrAdd(eth0, must(netlink.ParseAddr("10.99.0.22/24"))))
	})
	two.ip = "10.99.0.22"
	two.publishAddress()
	a.reaches(clusterIP, "^b")
	b.reaches(a.at(8080), "^a")

	t.Log("the uplink's MTU shrinks")
	one.must(func() error { return netlink.LinkSetMTU(must(netlink.LinkByName("eth0")), 1400) })
	eventually(t, "1350", a.mtu)
	a.reaches(clusterIP, "^b")

	three := c.node("three", "10.99.0.13")
	d := three.pod("d", "")
	a.reaches(d.at(8080), "^d")
	c.check(c.Client.CoreV1().Nodes().Delete(t.Context(), "two", metav1.DeleteOptions{}))
	eventually(t, "^false$", func() string { return fmt.Sprint(strings.Contains(one.snapshot(), "10.244.1.0/24")) })
	a.reaches(d.at(8080), "^d")
	eventually(t, "^ready$", one.status)
	c.check(c.Client.CoreV1().Nodes().Delete(t.Context(), "three", metav1.DeleteOptions{}))
	eventually(t, "1400", a.mtu)
}

func TestTrafficPolicies(t *testing.T) {
	c := enter(t)
	if c == nil {
		return
	}
	one, two := c.node("one", "10.99.0.11"), c.node("two", "10.99.0.12")
	near, far := one.pod("near", ""), two.pod("far", "")
	one.pod("web", "app: web")
	service := c.service("web", webPorts+", type: LoadBalancer, externalTrafficPolicy: Local, internalTrafficPolicy: Local")
	clusterIP, nodePort := service.Spec.ClusterIP+":80", service.Spec.Ports[0].NodePort

	near.reaches(clusterIP, "^web")
	far.reaches(clusterIP, "dropped")
	c.outside.reaches(one.at(nodePort), "^web:8080 from 10.99.0.254$")
	c.outside.reaches(one.at(80), "^web:8080 from 10.99.0.254$")
	c.outside.reaches(two.at(nodePort), "dropped")
	far.reaches(two.at(nodePort), "^web")
	two.reaches(two.at(nodePort), "^web")
	check := service.Spec.HealthCheckNodePort
	eventually(t, `^\{.*"localEndpoints":1`, func() string { return c.outside.get("http://" + one.at(check) + "/healthz") })
	eventually(t, `^503 .*"localEndpoints":0`, func() string { return c.outside.get("http://" + two.at(check) + "/healthz") })

	two.pod("web2", "app: web")
	c.patchService("web", "internalTrafficPolicy: Cluster")
	far.spread(clusterIP, "web web2")
	c.patchService("web", "trafficDistribution: PreferSameNode")
	far.spread(clusterIP, "web2")
	near.spread(clusterIP, "web")
}

func TestOnlyNodesUseTheTunnel(t *testing.T) {
	c := enter(t)
	if c == nil {
		return
	}
	one, two := c.node("one", "10.99.0.11"), c.node("two", "10.99.0.12")
	a, b := one.pod("a", ""), two.pod("b", "")
	b.reaches(a.at(8080), "^a")
	received := func() (packets uint64) {
		one.must(func() error {
			packets = must(netlink.LinkByName("yawl-vxlan")).Attrs().Statistics.RxPackets
			return nil
		})
		return packets
	}
	one.serve(7000)
	// An empty frame for node one. Once a later datagram from the same sender is answered, it has had its chance.
	frame := append([]byte("\x08\x00\x00\x00yaw\x00\x0a\x03\x0a\xf4\x00\x01\x0a\x03\x0a\xf4\x01\x01\x88\xb5"), make([]byte, 46)...)
	const burst = 20
	for _, from := range []place{c.outside, b.place, two.place} {
		from.reaches(one.at(7000), "^one")
		before := received()
		conn := must(from.dial("udp4", one.at(4789)))
		for range burst {
			must(conn.Write(frame))
		}
		from.reachesUDP(one.at(7000), "^one")
		if entered := received()-before >= burst; entered != (from.name == "two") {
			t.Errorf("frames from %s entered the tunnel: %v", from.name, entered)
		}
	}
}
