package rules

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/node/facts"
	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// loopbackSocket is what a container's settings say that it listens on.
func loopbackSocket(port int32) []facts.Socket {
	return []facts.Socket{{Protocol: corev1.ProtocolTCP, Address: netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), uint16(port))}}
}

func portOf(socket facts.Socket) int32 { return int32(socket.Address.Port()) }

func showSockets(sockets []facts.Socket) string {
	return list(unique(each(sockets, func(s facts.Socket) string {
		if s.Address.Addr().IsUnspecified() {
			return fmt.Sprintf("%d/%s", portOf(s), s.Protocol)
		}
		return fmt.Sprintf("%s/%s", s.Address, s.Protocol)
	})))
}

func onPort(sockets []facts.Socket, protocol corev1.Protocol, port int32) []facts.Socket {
	return where(sockets, func(s facts.Socket) bool {
		return s.Protocol == cmp.Or(protocol, corev1.ProtocolTCP) && portOf(s) == port
	})
}

// onlyLoopback reports whether there are sockets, and none can be reached from outside the pod.
func onlyLoopback(sockets []facts.Socket) bool {
	return sockets != nil && !slices.ContainsFunc(sockets, func(s facts.Socket) bool { return !s.Address.Addr().IsLoopback() })
}

// ownSockets returns those that a pod's processes listen on, if they are known.
func (s *Scene) ownSockets(pod *corev1.Pod) ([]facts.Socket, bool) {
	if pod.Spec.NodeName == "" || planned(pod) {
		return nil, false
	}
	sockets, known := s.Listening(pod)
	return where(sockets, func(socket facts.Socket) bool { return snapshot.Owns(pod, socket) }), known
}

// listening is ownSockets without those that belong to the pod's other containers.
func (s *Scene) listening(c *container) ([]facts.Socket, bool) {
	sockets, known := s.ownSockets(c.pod)
	return where(sockets, func(socket facts.Socket) bool {
		declarer := find(specContainers(&c.pod.Spec), func(other *corev1.Container) bool { return slices.Contains(declaredPorts(other), portOf(socket)) })
		return socket.Container == c.Name || socket.Container == "" && (declarer == nil || declarer == c.Container)
	}), known
}

func declaredPorts(c *corev1.Container) []int32 {
	return each(c.Ports, func(p corev1.ContainerPort) int32 { return p.ContainerPort })
}

var (
	portInMessage = lazily(`(?i)(?:[a-z\]:]|\d\.\d+| ):(\d{2,5})\b|port\W{1,2}(\d{2,5})\b|', (\d{2,5})\)`)
	portInSetting = lazily(`(?:^|[\s=:])(\d{2,5})(?:$|[\s;/&"'])`)
)

func portsIn(matches [][]string) (ports []int32) {
	for _, m := range matches {
		if port, err := strconv.ParseUint(cmp.Or(m[1:]...), 10, 16); err == nil {
			ports = append(ports, int32(port))
		}
	}
	return ports
}

// portsWanted returns the ports that a container may have tried to listen on: those in its message, or else in its spec.
func portsWanted(c *container, message string) []int32 {
	if ports := portsIn(portInMessage().FindAllStringSubmatch(message, -1)); ports != nil {
		return ports
	}
	return portsNamed(c.Container)
}

func portsNamed(c *corev1.Container) []int32 {
	return append(portsIn(portInSetting().FindAllStringSubmatch(settingsText(c), -1)), declaredPorts(c)...)
}

var portInUse = &Rule{
	Name: "port-in-use",
	Doc:  "A container cannot listen, because another container, a pod on the host's network or a process of the host has the port.",
	check: onOutput(`(?i)address (?:already )?in use|EADDRINUSE|port \d+ (?:is|was) already in use`, func(p *pass, c *container, evidence string, _ []string) {
		wanted := portsWanted(c, evidence)
		f := Finding{Evidence: []string{evidence}, Fix: fix.Advise("Give one of the two another port, or stop the other.")}
		if c.pod.Spec.HostNetwork {
			f.Evidence = append(f.Evidence, "the pod has hostNetwork, so it shares the ports of node "+c.pod.Spec.NodeName)
		} else {
			f.Evidence = append(f.Evidence, "the containers of a pod share their ports")
		}
		port, holder, pod, likely := p.holderOf(c, wanted)
		if f.Likely = likely; pod != nil {
			f.Via = via(pod)
		}
		f.Summary = fmt.Sprintf("Container %s cannot listen on %s, because %s holds it.",
			c.Name, cmp.Or(say("port %s", strings.TrimPrefix(fmt.Sprint(port), "0")), "its port"), holder)
		p.report(f)
	}),
}

// holderOf says who has one of the ports that a container wants. pod is set if that is another one.
func (s *Scene) holderOf(c *container, wanted []int32) (port int32, holder string, pod *corev1.Pod, likely bool) {
	neighbours := []*corev1.Pod{c.pod}
	if c.pod.Spec.HostNetwork {
		knows[*corev1.Pod](s, c.pod.Namespace)
		neighbours = where(s.podsOn(c.pod.Spec.NodeName), func(other *corev1.Pod) bool { return other.Spec.HostNetwork })
	}
	if len(wanted) > 0 {
		port = wanted[0]
	}
	holder, likely = "another process", true
	for _, other := range neighbours {
		sockets, known := s.Listening(other)
		for _, socket := range where(sockets, func(socket facts.Socket) bool { return slices.Contains(wanted, portOf(socket)) }) {
			switch {
			case snapshot.Owns(other, socket) && other != c.pod:
				return portOf(socket), seenFrom(c.pod.Namespace, other), other, false
			case snapshot.Owns(other, socket) && socket.Container != "" && socket.Container != c.Name:
				return portOf(socket), "container " + socket.Container + " of the same pod", nil, false
			case socket.Pod == nil && socket.Process != "":
				return portOf(socket), fmt.Sprintf("the host's process %s (pid %d)", socket.Process, socket.PID), nil, false
			case socket.Pod == nil && pod == nil:
				port, holder = portOf(socket), "a process of the host"
			}
		}
		// Where sockets cannot be seen, the spec may name the port.
		for _, rival := range specContainers(&other.Spec) {
			if shared := find(portsNamed(rival), func(port int32) bool { return slices.Contains(wanted, port) }); shared != 0 && rival != c.Container {
				if other == c.pod {
					port, holder = shared, "container "+rival.Name+" of the same pod"
				} else if !known && other.Status.Phase == corev1.PodRunning {
					port, holder, pod = shared, seenFrom(c.pod.Namespace, other), other
				}
			}
		}
	}
	return port, holder, pod, likely
}

// loopbackFinding is for a container that listens where its caller cannot reach it.
func (s *Scene) loopbackFinding(c *container, socket facts.Socket, caller string) Finding {
	return Finding{
		Summary: fmt.Sprintf("Container %s listens only on %s, but %s comes to the pod's own address.", c.Name, socket.Address, caller),
		Fix: s.editContainer(c, fix.Advise("Make the program listen on 0.0.0.0:%s.", portOf(socket)), func(c *corev1.Container) {
			port := fmt.Sprintf(":%d", portOf(socket))
			everywhere := strings.NewReplacer("127.0.0.1"+port, "0.0.0.0"+port, "localhost"+port, "0.0.0.0"+port)
			for _, text := range settings(c) {
				*text = everywhere.Replace(*text)
			}
		}),
	}
}

// closest returns the port that was most likely meant.
func closest(want int32, ports []int32) int32 {
	return slices.MinFunc(ports, func(a, b int32) int { return cmp.Compare(max(a-want, want-a), max(b-want, want-b)) })
}
