// Package bootstrap keeps the objects that every cluster has: the system
// namespaces, and the Service by which pods reach the API.
package bootstrap

import (
	"context"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	"github.com/yawl-dev/yawl/internal/component"
	"github.com/yawl-dev/yawl/internal/kube"
	"github.com/yawl-dev/yawl/internal/reconcile"
)

const (
	serviceName = "kubernetes"
	portName    = "https"
)

// New returns the component that creates the objects, and restores them when they are changed or deleted.
func New(env *kube.Env, services netip.Prefix, server netip.AddrPort) component.Runner {
	core := env.Client.CoreV1().RESTClient()
	var namespaces []*corev1.Namespace
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease} {
		namespaces = append(namespaces, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return component.Together(
		keep(env, core, "namespaces", func(_, _ *corev1.Namespace) {}, namespaces...),
		keep(env, core, "services", func(s, wanted *corev1.Service) { s.Spec.Ports = wanted.Spec.Ports }, service(services, server.Port())),
		keep(env, env.Client.DiscoveryV1().RESTClient(), "endpointslices", func(s, wanted *discoveryv1.EndpointSlice) {
			s.Endpoints, s.Ports = wanted.Endpoints, wanted.Ports
		}, endpointSlice(server)),
		keep(env, core, "endpoints", func(e, wanted *legacyEndpoints) { e.Subsets = wanted.Subsets }, endpoints(server)),
		keep(env, env.Client.NetworkingV1().RESTClient(), "servicecidrs", func(_, _ *networkingv1.ServiceCIDR) {}, &networkingv1.ServiceCIDR{
			ObjectMeta: metav1.ObjectMeta{Name: serviceName},
			Spec:       networkingv1.ServiceCIDRSpec{CIDRs: []string{services.String()}},
		}),
	)
}

// keep creates each wanted object that is missing, and updates each that restore changes. It is ready when all exist.
func keep[T kube.Object](env *kube.Env, client rest.Interface, resource string, restore func(existing, wanted T), objects ...T) component.Component {
	cache := kube.CacheOf[T](env)
	wanted, keys := map[kube.Key]T{}, []kube.Key(nil)
	for _, obj := range objects {
		wanted[kube.KeyOf(obj)] = obj
		keys = append(keys, kube.KeyOf(obj))
	}
	loop := reconcile.New(env, "bootstrap", func(ctx context.Context, key kube.Key) error {
		existing, exists := cache.Get(key.Namespace, key.Name)
		request, body := client.Post(), wanted[key].DeepCopyObject()
		if exists {
			request, body = client.Put().Name(key.Name), existing.DeepCopyObject()
			if restore(body.(T), wanted[key]); equality.Semantic.DeepEqual(body, existing) {
				return nil
			}
		}
		return request.NamespaceIfScoped(key.Namespace, key.Namespace != "").Resource(resource).Body(body).Do(ctx).Error()
	})
	reconcile.Watch(loop, cache, func(obj T) []kube.Key {
		if _, ours := wanted[kube.KeyOf(obj)]; ours {
			return []kube.Key{kube.KeyOf(obj)}
		}
		return nil
	})
	for _, key := range keys {
		loop.Add(key)
	}
	return component.Component{Name: resource, Runner: component.Together(
		component.Component{Name: "controller", Runner: loop},
		component.Component{Name: "objects", Runner: kube.Present(cache, keys...)},
	)}
}

func serviceMeta(labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: serviceName, Labels: labels}
}

func service(services netip.Prefix, port uint16) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: serviceMeta(map[string]string{"component": "apiserver", "provider": "kubernetes"}),
		Spec: corev1.ServiceSpec{
			ClusterIP: services.Addr().Next().String(),
			Ports:     []corev1.ServicePort{{Name: portName, Protocol: corev1.ProtocolTCP, Port: 443, TargetPort: intstr.FromInt32(int32(port))}},
		},
	}
}

func endpointSlice(server netip.AddrPort) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta:  serviceMeta(map[string]string{discoveryv1.LabelServiceName: serviceName}),
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{server.Addr().String()}, Conditions: discoveryv1.EndpointConditions{Ready: new(true)}}},
		Ports:       []discoveryv1.EndpointPort{{Name: new(portName), Protocol: new(corev1.ProtocolTCP), Port: new(int32(server.Port()))}},
	}
}

type legacyEndpoints = corev1.Endpoints //nolint:staticcheck // deprecated, but served, and older clients read it

func endpoints(server netip.AddrPort) *legacyEndpoints {
	return &legacyEndpoints{
		ObjectMeta: serviceMeta(map[string]string{discoveryv1.LabelSkipMirror: "true"}),
		Subsets: []corev1.EndpointSubset{{ //nolint:staticcheck // as above
			Addresses: []corev1.EndpointAddress{{IP: server.Addr().String()}},
			Ports:     []corev1.EndpointPort{{Name: portName, Protocol: corev1.ProtocolTCP, Port: int32(server.Port())}},
		}},
	}
}
