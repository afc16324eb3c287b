package loadbalancer

import (
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestPlan(t *testing.T) {
	var services []*corev1.Service
	nodes := []netip.Addr{netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("192.0.2.1")}
	add := func(name string, port int32) *corev1.Service {
		s := &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: port}}}}
		s.Name, services = name, append(services, s)
		return s
	}
	// settle applies one plan, and checks what it said of each Service that it changed.
	settle := func(want ...string) {
		t.Helper()
		var got []string
		for _, changed := range plan(services, nodes) {
			*services[slices.IndexFunc(services, func(s *corev1.Service) bool { return s.Name == changed.Name })] = *changed
			message := "left alone"
			if c := condition(changed); c != nil {
				message = c.Message
			}
			got = append(got, changed.Name+": "+message)
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if again := plan(services, nodes); len(again) > 0 {
			t.Errorf("a second plan changes %v", again)
		}
	}

	web := add("web", 80)
	add("other-class", 81).Spec.LoadBalancerClass = new("example.com/balancer")
	settle("web: Served by the nodes at 192.0.2.1 192.0.2.2")

	add("another", 80)
	add("git", 22)
	settle("another: Port 80/TCP of the nodes belongs to Service web: choose another port, or use the node port",
		"git: Port 22/TCP of the nodes belongs to SSH: choose another port, or use the node port")

	nodes = nodes[:1]
	settle("web: Served by the nodes at 192.0.2.2")

	web.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "198.51.100.1"}} // by another controller
	settle("web: left alone", "another: Served by the nodes at 192.0.2.2")
}
