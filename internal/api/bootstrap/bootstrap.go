// Package bootstrap keeps the objects that every cluster has: the system
// namespaces, and the Service by which pods reach the API.
package bootstrap

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/kube"
	"github.com/yawl-dev/yawl/internal/store"
)

const (
	serviceName = "kubernetes"
	portName    = "https"
)

// New returns the component that creates the objects, and restores them when they are changed or deleted.
// own is where pods reach this server. All servers of a store want the same objects, so they do not fight.
func New(env *kube.Env, s *store.Store, services netip.Prefix, own netip.AddrPort) component.Runner {
	core := env.Client.CoreV1().RESTClient()
	namespaces := keep(env, core, "namespaces", func(_, _ *corev1.Namespace) {})
	ranges := keep(env, env.Client.NetworkingV1().RESTClient(), "servicecidrs", func(_, _ *networkingv1.ServiceCIDR) {})
	front := keep(env, core, "services", func(s, wanted *corev1.Service) { s.Spec.Ports = wanted.Spec.Ports })
	legacy := keep(env, core, "endpoints", func(e, wanted *corev1.Endpoints) { e.Subsets = wanted.Subsets })
	slice := keep(env, env.Client.DiscoveryV1().RESTClient(), "endpointslices", func(s, wanted *discoveryv1.EndpointSlice) {
		s.Endpoints, s.Ports = wanted.Endpoints, wanted.Ports
	})

	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease} {
		namespaces.want(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	ranges.want(&networkingv1.ServiceCIDR{
		ObjectMeta: metav1.ObjectMeta{Name: serviceName},
		Spec:       networkingv1.ServiceCIDRSpec{CIDRs: []string{services.String()}},
	})
	followServers := component.Func(func(ctx context.Context, status *component.Status) error {
		// Admission would sleep for 50 ms on an object whose namespace is still to come.
		if err := namespaces.cache.Await(ctx, func() error { return namespaces.lacks(kube.Key{Name: metav1.NamespaceDefault}) }); err != nil {
			return err
		}
		s.Servers(ctx, own, func(servers []netip.AddrPort) {
			// A slice has one port for all its endpoints.
			port := servers[0].Port()
			servers = slices.DeleteFunc(servers, func(s netip.AddrPort) bool { return s.Port() != port })
			front.want(service(services, port))
			legacy.want(endpoints(servers))
			slice.want(endpointSlice(servers))
			status.Ready()
		})
		return nil
	})
	return component.Together(
		component.Component{Name: "servers", Runner: followServers},
		namespaces.component(), ranges.component(), front.component(), legacy.component(), slice.component(),
	)
}

func serviceMeta(labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: serviceName, Labels: labels}
}

func service(services netip.Prefix, port uint16) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: serviceMeta(map[string]string{"component": "apiserver", "provider": "kubernetes"}),
		Spec: corev1.ServiceSpec{
			ClusterIP: services.Addr().Next().String(),
			Ports: []corev1.ServicePort{{
				Name: portName, Protocol: corev1.ProtocolTCP, Port: 443, TargetPort: intstr.FromInt32(int32(port)),
			}},
		},
	}
}

func endpointSlice(servers []netip.AddrPort) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  serviceMeta(map[string]string{discoveryv1.LabelServiceName: serviceName}),
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports: []discoveryv1.EndpointPort{{
			Name: new(portName), Protocol: new(corev1.ProtocolTCP), Port: new(int32(servers[0].Port())),
		}},
	}
	for _, server := range servers {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{server.Addr().String()}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)},
		})
	}
	return slice
}

func endpoints(servers []netip.AddrPort) *corev1.Endpoints {
	var addresses []corev1.EndpointAddress
	for _, server := range servers {
		addresses = append(addresses, corev1.EndpointAddress{IP: server.Addr().String()})
	}
	return &corev1.Endpoints{
		ObjectMeta: serviceMeta(map[string]string{discoveryv1.LabelSkipMirror: "true"}),
		Subsets: []corev1.EndpointSubset{{
			Addresses: addresses,
			Ports:     []corev1.EndpointPort{{Name: portName, Protocol: corev1.ProtocolTCP, Port: int32(servers[0].Port())}},
		}},
	}
}
