package kube

import (
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// ServiceOf returns the key of the Service that a slice belongs to.
func ServiceOf(slice *discoveryv1.EndpointSlice) Key {
	return Key{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
}

// SlicesByService finds the EndpointSlices of a Service.
func SlicesByService(slices Cache[*discoveryv1.EndpointSlice]) func(service Key) []*discoveryv1.EndpointSlice {
	index := slices.Index("service", func(s *discoveryv1.EndpointSlice) []string { return []string{ServiceOf(s).String()} })
	return func(service Key) []*discoveryv1.EndpointSlice { return index(service.String()) }
}

// PodPorts lists the ports of the containers that run for as long as the pod does.
func PodPorts(pod *corev1.Pod) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	for i := range pod.Spec.Containers {
		ports = append(ports, pod.Spec.Containers[i].Ports...)
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; IsSidecar(c) {
			ports = append(ports, c.Ports...)
		}
	}
	return ports
}

// NamedPort looks up a port's number.
func NamedPort(ports []corev1.ContainerPort, name string, protocol corev1.Protocol) (int32, bool) {
	for _, port := range ports {
		if port.Name == name && port.Protocol == protocol {
			return port.ContainerPort, true
		}
	}
	return 0, false
}

// NodeIPv4 returns the node's first IPv4 address of that type, or the zero Addr.
func NodeIPv4(node *corev1.Node, addressType corev1.NodeAddressType) netip.Addr {
	for _, a := range node.Status.Addresses {
		if addr, _ := netip.ParseAddr(a.Address); a.Type == addressType && addr.Is4() {
			return addr
		}
	}
	return netip.Addr{}
}
