//go:build linux

package network

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/vishvananda/netlink"
)

const webPorts = "selector: {app: web}, ports: [{name: tcp, port: 80, targetPort: http}, {name: udp, port: 80, targetPort: 8080, protocol: UDP}]"

func TestClusterIP(t *testing.T) {
	c := enter(t)
	if c == nil {
		return
	}
	n := c.node("one", "10.99.0.11")
	client := n.pod("client", "")
	ip := c.service("web", webPorts).Spec.ClusterIP
	service := ip + ":80"

	t.Log("with no endpoints, every connection is refused at once")
	client.spread(service, "refused")
	n.spread(service, "refused")
	client.reachesUDP(service, "refused")

	a := n.pod("a", "app: web")
	client.reaches(service, "^a:8080 from "+client.ip+"$")
	client.reachesUDP(service, "^a:8080 from "+client.ip+"$")
	n.reaches(service, "^a:8080 from 10.244.0.1$")
	a.reaches(service, "^a:8080 from 10.244.0.1$")
	expect(t, "refused", client.tcp(ip+":81"))

	t.Log("a UDP flow leaves an endpoint that is no longer ready")
	flow := must(client.dial("udp4", service))
	eventually(t, "^a", func() string { return ping(flow) })
	b, d := n.pod("b", "app: web"), n.pod("d", "app: web")
	client.spread(service, "a b d")
	a.setReady(false)
	client.spread(service, "b d")
	eventually(t, "^[bd]", func() string { return ping(flow) })

	t.Log("a pod that shuts down gets connections only if no other is ready")
	b.delete(3600)
	client.spread(service, "d")
	d.delete(0)
	client.spread(service, "b")

	t.Log("a host with no default route still reaches Services")
	n.must(func() error { return netlink.LinkSetDown(must(netlink.LinkByName("eth0"))) })
	n.reaches(service, "^b")

	c.check(c.Client.CoreV1().Services("default").Delete(t.Context(), "web", metav1.DeleteOptions{}))
	client.reaches(service, "refused")
}

func TestSessionAffinity(t *testing.T) {
	c := enter(t)
	if c == nil {
		return
	}
	n := c.node("one", "10.99.0.11")
	client := n.pod("client", "")
	pods := map[string]*pod{"a": n.pod("a", "app: web"), "b": n.pod("b", "app: web"), "d": n.pod("d", "app: web")}
	service := c.service("web", webPorts).Spec.ClusterIP + ":80"
	client.spread(service, "a b d")
	c.patchService("web", "sessionAffinity: ClientIP")
	client.spread(service, "a|b|d")
	chosen, _, _ := strings.Cut(client.tcp(service), ":")

	t.Log("the choice outlasts other endpoints' coming, and ends with its own")
	n.pod("e", "app: web")
	later := c.service("later", webPorts).Spec.ClusterIP + ":80"
	client.spread(later, "a b d e")
	client.spread(service, chosen)
	pods[chosen].setReady(false)
	client.spread(service, "[^"+chosen+"]")
}

func TestFromOutside(t *testing.T) {
	c := enter(t)
	if c == nil {
		return
	}
	n := c.node("one", "10.99.0.11")
	web := n.pod("web", "app: web")
	service := c.service("web", webPorts+", type: LoadBalancer, externalIPs: [192.0.2.7]")
	nodePort := service.Spec.Ports[0].NodePort
	c.outside.must(func() error {
		return netlink.RouteReplace(&netlink.Route{Dst: must(netlink.ParseIPNet("192.0.2.0/24")), Gw: must(netlink.ParseIPNet(n.ip + "/32")).IP})
	})
	for _, address := range []string{n.at(nodePort), n.at(80), "192.0.2.7:80"} {
		for _, from := range []place{c.outside, n.place, web.place} {
			from.reaches(address, "^web:8080 from 10.244.0.1$")
		}
	}
	n.reaches(fmt.Sprint("127.0.0.1:", nodePort), "^web")
	c.outside.reachesUDP(n.at(service.Spec.Ports[1].NodePort), "^web")

	c.patchService("web", "loadBalancerSourceRanges: [198.51.100.0/24]")
	c.outside.reaches(n.at(80), "dropped")
	expect(t, "^web", c.outside.tcp(n.at(nodePort)))
	c.patchService("web", "loadBalancerSourceRanges: [10.99.0.254/32]")
	c.outside.reaches(n.at(80), "^web")

	t.Log("a second load balancer waits for the port")
	c.service("second", "type: LoadBalancer, selector: {app: web}, ports: [{port: 80, targetPort: admin}]")
	eventually(t, "Port 80/TCP of the nodes belongs to Service default/web", func() string {
		second := must(c.Client.CoreV1().Services("default").Get(t.Context(), "second", metav1.GetOptions{}))
		return fmt.Sprint(meta.FindStatusCondition(second.Status.Conditions, "yawl.dev/LoadBalancer"))
	})
	c.patchService("web", "type: NodePort, loadBalancerSourceRanges: null")
	c.outside.reaches(n.at(80), "^web:9090")

	web.setReady(false)
	c.outside.reaches(n.at(nodePort), "refused")
}

func TestHandWrittenEndpoints(t *testing.T) {
	c := enter(t)
	if c == nil {
		return
	}
	n := c.node("one", "10.99.0.11")
	client := n.pod("client", "")
	c.outside.serve(5432)
	n.serve(5432)
	service := c.service("db", "ports: [{port: 5432}]").Spec.ClusterIP + ":5432"
	endpoints := c.Client.CoreV1().Endpoints("default")
	at := func(ip string) *corev1.Endpoints {
		return parse[corev1.Endpoints]("{metadata: {name: db}, subsets: [{addresses: [{ip: " + ip + "}], ports: [{port: 5432}]}]}")
	}
	must(endpoints.Create(t.Context(), at(c.outside.ip), metav1.CreateOptions{}))
	client.reaches(service, "^outside:5432 from 10.99.0.11$")
	n.reaches(service, "^outside:5432 from 10.99.0.11$")

	must(endpoints.Update(t.Context(), at(n.ip), metav1.UpdateOptions{}))
	client.reaches(service, "^one:5432 from "+client.ip+"$")
	n.reaches(service, "^one:5432")

	c.check(endpoints.Delete(t.Context(), "db", metav1.DeleteOptions{}))
	client.reaches(service, "refused")
}
