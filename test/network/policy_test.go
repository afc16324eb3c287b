//go:build linux

package network

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// policy creates or replaces a NetworkPolicy in the default namespace.
func (c *cluster) policy(name, spec string) {
	policies := c.Client.NetworkingV1().NetworkPolicies("default")
	policy := parse[networkingv1.NetworkPolicy](fmt.Sprintf("{metadata: {name: %s}, spec: {%s}}", name, spec))
	if _, err := policies.Update(c.t.Context(), policy, metav1.UpdateOptions{}); err != nil {
		must(policies.Create(c.t.Context(), policy, metav1.CreateOptions{}))
	}
}

// admits waits until exactly the named clients can connect to address.
func admits(t *testing.T, address string, clients []*pod, want string) {
	t.Helper()
	eventually(t, "^"+want+"$", func() string {
		var admitted []string
		for _, client := range clients {
			if strings.Contains(client.tcp(address), " from ") {
				admitted = append(admitted, client.name)
			}
		}
		return strings.Join(admitted, " ")
	})
}

func TestIngressPolicy(t *testing.T) {
	c := enter(t)
	if c == nil {
		return
	}
	must(c.Client.CoreV1().Namespaces().Create(t.Context(), parse[corev1.Namespace]("{metadata: {name: ops, labels: {team: ops}}}"), metav1.CreateOptions{}))
	one, two := c.node("one", "10.99.0.11"), c.node("two", "10.99.0.12")
	web := one.pod("web", "app: web")
	near, far, probe := one.pod("near", "role: front"), two.pod("far", "role: front"), two.pod("ops/probe", "role: front")
	stranger := one.pod("stranger", "")
	clients := []*pod{near, far, probe, stranger}
	service := c.service("web", webPorts).Spec.ClusterIP + ":80"
	admits(t, service, clients, "near far probe stranger")

	c.policy("deny", "podSelector: {matchLabels: {app: web}}")
	admits(t, service, clients, "")
	expect(t, "^web", one.tcp(web.at(8080)))
	expect(t, "^web", web.tcp(service))
	expect(t, "^near", web.tcp(near.at(8080)))

	t.Log("a new pod is isolated from its first packet")
	fresh := one.createPod("fresh", "app: web")
	fresh.await()
	expect(t, "dropped", near.tcp(fresh.at(8080)))

	c.policy("allow", "podSelector: {}, ingress: [{from: [{podSelector: {matchLabels: {role: front}}}], ports: [{port: http}]}]")
	admits(t, service, clients, "near far")
	expect(t, "dropped", near.tcp(web.at(9090)))
	expect(t, "dropped", near.udp(web.at(8080)))

	stranger.patch("metadata: {labels: {role: front}}")
	far.patch("metadata: {labels: {role: back}}")
	admits(t, service, clients, "near stranger")

	c.policy("allow", "podSelector: {}, ingress: [{from: [{namespaceSelector: {matchLabels: {team: ops}}}, {ipBlock: {cidr: 10.244.0.0/24, except: ["+near.ip+"/32]}}], ports: [{port: 9000, endPort: 9100}]}]")
	admits(t, web.at(9090), clients, "probe stranger")

	t.Log("isolation holds while the node is down, and follows the pod's labels")
	c.check(c.Client.NetworkingV1().NetworkPolicies("default").Delete(t.Context(), "allow", metav1.DeleteOptions{}))
	admits(t, web.at(9090), clients, "")
	one.kill()
	one.start()
	expect(t, "dropped", near.tcp(web.at(8080)))
	web.patch("metadata: {labels: {app: other}}")
	admits(t, web.at(8080), clients, "near far probe stranger")

	c.check(c.Client.NetworkingV1().NetworkPolicies("default").Delete(t.Context(), "deny", metav1.DeleteOptions{}))
	near.reaches(fresh.at(8080), "refused")
}

func TestEgressPolicy(t *testing.T) {
	c := enter(t)
	if c == nil {
		return
	}
	one, two := c.node("one", "10.99.0.11"), c.node("two", "10.99.0.12")
	client, web := one.pod("client", "app: client"), two.pod("web", "app: web")
	one.serve(7000)
	c.outside.serve(7000)
	service := c.service("web", webPorts).Spec.ClusterIP + ":80"
	client.reaches(service, "^web")
	egress := func(rules string) {
		c.policy("client", "podSelector: {matchLabels: {app: client}}, policyTypes: [Egress], egress: ["+rules+"]")
	}
	const dns = "10.96.0.10:53"

	egress("")
	for _, address := range []string{service, one.at(7000), c.outside.at(7000), dns} {
		client.reaches(address, "dropped")
	}
	expect(t, "^client", web.tcp(client.at(8080)))

	egress("{to: [{podSelector: {matchLabels: {app: web}}}], ports: [{port: http}]}, {to: [{ipBlock: {cidr: 10.99.0.254/32}}]}")
	client.reaches(service, "^web")
	client.reaches(c.outside.at(7000), "^outside")
	expect(t, "dropped", client.tcp(web.at(9090)))
	expect(t, "dropped", client.tcp(one.at(7000)))

	t.Log("the usual rule for DNS opens DNS, and nothing else on the node")
	egress(`{to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}, podSelector: {matchLabels: {k8s-app: kube-dns}}}], ports: [{port: 53, protocol: UDP}]}`)
	client.resolves("udp", "A web.default.svc.cluster.local", "^NOERROR A 10.96")
	expect(t, "dropped", client.tcp(dns))
	expect(t, "dropped", client.udp("10.244.0.1:7000"))
}
