package api

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/server"
	serverstorage "k8s.io/apiserver/pkg/server/storage"
	"k8s.io/apiserver/pkg/util/proxy"
	"k8s.io/apiserver/pkg/util/webhook"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/component-base/tracing"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	aggregator "k8s.io/kube-aggregator/pkg/apiserver"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"

	"github.com/yawl-dev/yawl/internal/api/fairness"
	"github.com/yawl-dev/yawl/internal/api/openapi"
	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/kube"
	"github.com/yawl-dev/yawl/internal/base/memory"
	"github.com/yawl-dev/yawl/internal/cluster/join"
	"github.com/yawl-dev/yawl/internal/cluster/pki"
)

// resolveServices makes the server call a Service's pods directly, so that it needs no node and no rules of its own.
func (c *chain) resolveServices() error {
	endpoints, err := proxy.NewEndpointSliceIndexerGetter(c.env.Informers.Discovery().V1().EndpointSlices())
	if err != nil {
		return err
	}
	services := c.env.Informers.Core().V1().Services().Lister()
	c.services = serviceResolver{services, aggregator.NewEndpointServiceResolver(services, endpoints)}
	noTracing := tracing.NewNoopTracerProvider()
	standard := webhook.NewDefaultAuthenticationInfoResolverWrapper(nil, nil, c.generic.LoopbackClientConfig, noTracing)
	c.webhookAuth = func(resolver webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver {
		return directWebhooks{standard(resolver)}
	}
	return nil
}

type serviceResolver struct {
	services  corelisters.ServiceLister
	endpoints aggregator.ServiceResolver
}

func (r serviceResolver) ResolveEndpoint(namespace, name string, port int32) (*url.URL, error) {
	if service, err := r.services.Services(namespace).Get(name); err == nil && service.Spec.Type == corev1.ServiceTypeExternalName {
		return proxy.ResolveCluster(r.services, namespace, name, port)
	}
	return r.endpoints.ResolveEndpoint(namespace, name, port)
}

func (c *chain) newAggregator() (err error) {
	v1 := apiregistrationv1.SchemeGroupVersion
	config := c.configFor(aggregatorscheme.Codecs)
	config.MergedResourceConfig = serverstorage.NewResourceConfig()
	config.MergedResourceConfig.EnableVersions(v1)
	config.RESTOptionsGetter = c.config.Store.Objects(aggregatorscheme.Codecs.LegacyCodec(v1), v1)
	if config.OpenAPIV3Config, err = openapi.Config(aggregatorscheme.Scheme, &apiregistrationv1.APIService{}); err != nil {
		return err
	}
	// A node that joins has no credential that the filters would know.
	registrar := &join.Registrar{
		Store: c.config.Store, Keys: c.config.Keys, Client: c.env.Client,
		PodCIDR: c.config.PodCIDR, ServiceCIDR: c.config.ServiceCIDR,
	}
	fair := fairness.New(c.env)
	c.addPart("priority and fairness", fair)
	config.BuildHandlerChainFunc = func(api http.Handler, config *server.Config) http.Handler {
		limit := func(next http.Handler) http.Handler { return fair.Limit(next, config) }
		filtered := c.filtered(withNotices(api, c.config.Notices), config, limit)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			memory.GrowStack()
			if r.URL.Path == join.Path {
				registrar.ServeHTTP(w, r)
			} else {
				filtered.ServeHTTP(w, r)
			}
		})
	}
	c.proxyClient = proxyClient{
		credential: c.config.Keys.FrontProxyCA.Renewing(pki.Identity{User: pki.FrontProxyUser}),
		file:       filepath.Join(c.config.CredentialDir, "front-proxy-client.pem"),
	}
	if err := c.proxyClient.write(); err != nil {
		return err
	}
	c.front, err = (&aggregator.Config{
		GenericConfig: config,
		ExtraConfig: aggregator.ExtraConfig{
			ProxyClientCertFile: c.proxyClient.file, ProxyClientKeyFile: c.proxyClient.file,
			ServiceResolver: directServices{c.services}, ProxyTransport: &http.Transport{DialContext: dialService},
			RejectForwardingRedirects: true,
		},
	}).Complete().NewWithDelegate(c.builtin)
	if err != nil {
		return err
	}
	c.front.GenericAPIServer.ShutdownTimeout = drainTime
	c.addPart("front proxy certificate", component.Every(24*time.Hour, func(context.Context) error { return c.proxyClient.write() }))
	c.addPart("API services", component.Func(c.registerAPIServices))
	return nil
}

func (c *chain) apiServiceCache() kube.Cache[*apiregistrationv1.APIService] {
	informer := c.front.APIRegistrationInformers.Apiregistration().V1().APIServices().Informer()
	return kube.Cache[*apiregistrationv1.APIService]{Informer: informer}
}

// proxyClient keeps a fresh certificate and its key in the file from which the aggregator reloads them.
type proxyClient struct {
	credential *pki.Renewing
	file       string
}

func (p proxyClient) write() error {
	current, err := p.credential.PEM()
	if err != nil {
		return err
	}
	// It is issued anew at each start, so it need not reach the disk, but the aggregator must never read half of it.
	if err := os.WriteFile(p.file+".new", slices.Concat(current.Cert, current.Key), 0o600); err != nil {
		return err
	}
	return os.Rename(p.file+".new", p.file)
}
