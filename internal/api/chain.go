package api

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/filters"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/notfoundhandler"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	crdserver "k8s.io/apiextensions-apiserver/pkg/apiserver"
	genericfilters "k8s.io/apiserver/pkg/endpoints/filters"
	aggregator "k8s.io/kube-aggregator/pkg/apiserver"

	"github.com/yawl-dev/yawl/internal/api/bootstrap"
	"github.com/yawl-dev/yawl/internal/api/kinds"
	"github.com/yawl-dev/yawl/internal/api/metrics"
	"github.com/yawl-dev/yawl/internal/api/openapi"
	"github.com/yawl-dev/yawl/internal/api/registry"
	"github.com/yawl-dev/yawl/internal/api/resources"
	"github.com/yawl-dev/yawl/internal/api/serviceip"
	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/kube"
)

const (
	// drainTime is how long requests and watches get to end when the server stops.
	drainTime = 500 * time.Millisecond
	// watchesPerConnection is generous because a node watches each ConfigMap and Secret of its pods.
	watchesPerConnection = 1000
)

// A chain is the three servers, and what is shared while they are put together.
type chain struct {
	config Config
	env    *kube.Env
	// generic is copied for each of the three.
	generic  *server.Config
	registry *registry.Registry
	// services finds the pod behind a webhook or an aggregated API, and webhookAuth says how to call one.
	services    webhook.ServiceResolver
	webhookAuth webhook.AuthenticationInfoResolverWrapper
	proxyClient proxyClient
	// parts run beside the servers, which are not ready before them.
	parts []component.Component
	// closers end work that began while the chain was put together.
	closers []func()
	// allPathsKnown is closed by awaitPaths.
	allPathsKnown chan struct{}

	front   *aggregator.APIAggregator
	builtin *server.GenericAPIServer
	routes  *registry.Routes
	crds    *crdserver.CustomResourceDefinitions
}

func (s *Server) newChain(ctx context.Context, listener net.Listener) (*chain, error) {
	c := &chain{config: s.config, env: s.Env, allPathsKnown: make(chan struct{})}
	var err error
	if c.registry, err = registry.New(s.config.Store, kinds.All()); err != nil {
		return nil, err
	}
	c.cacheLocally()
	c.configure()
	for _, step := range []func() error{
		func() error { return c.serveTLS(listener) },
		c.audit,
		c.resolveServices,
		func() error { return c.addResources(ctx) },
		c.secure,
		c.newCRDServer,
		c.newBuiltinServer,
		c.newAggregator,
		c.serveOpenAPI,
	} {
		if err := step(); err != nil {
			c.close()
			return nil, fmt.Errorf("assembling the API server: %w", err)
		}
	}
	return c, nil
}

// close ends all watches. Doing so twice is harmless.
func (c *chain) close() {
	for _, end := range c.closers {
		end()
	}
	c.registry.Close()
	if c.front != nil {
		c.front.GenericAPIServer.Destroy()
	}
}

func (c *chain) addPart(name string, runner component.Runner) {
	c.parts = append(c.parts, component.Component{Name: name, Runner: runner})
}

func (c *chain) configure() {
	g := server.NewConfig(c.registry.Codecs)
	g.EffectiveVersion = reportedVersion{compatibility.DefaultBuildEffectiveVersion()}
	publishBuild(g.EffectiveVersion.Info())
	g.ExternalAddress = c.config.Advertised.String()
	g.LoopbackClientConfig = rest.CopyConfig(c.env.Config)
	g.AggregatedDiscoveryGroupManager = aggregated.NewResourceManager("apis")
	g.LongRunningFunc = filters.BasicLongRunningRequestCheck(
		sets.NewString("watch", "proxy"), sets.NewString("attach", "exec", "proxy", "log", "portforward"))
	g.ShutdownWatchTerminationGracePeriod = drainTime
	g.SkipOpenAPIInstallation = true
	g.StorageObjectCountTracker = nil
	// Only the aggregator is served, and it has filters of its own.
	g.BuildHandlerChainFunc = func(api http.Handler, _ *server.Config) http.Handler { return api }
	store := healthz.NamedCheck("etcd", func(r *http.Request) error { return c.config.Store.Check(r.Context()) })
	// The library's check of the log starts a goroutine that never ends.
	log := healthz.NamedCheck(healthz.LogHealthz.Name(), func(*http.Request) error {
		klog.Flush()
		return nil
	})
	for _, checks := range [][]healthz.HealthChecker{g.HealthzChecks, g.LivezChecks, g.ReadyzChecks} {
		checks[slices.Index(checks, healthz.LogHealthz)] = log
	}
	g.AddHealthChecks(store)
	c.generic = g
}

// configFor returns a copy of the shared configuration for one of the three servers.
func (c *chain) configFor(codecs serializer.CodecFactory) *server.RecommendedConfig {
	config := &server.RecommendedConfig{Config: *c.generic, SharedInformerFactory: alwaysSynced{c.env.Informers}}
	config.Serializer = codecs
	config.PostStartHooks = map[string]server.PostStartHookConfigEntry{}
	return config
}

// alwaysSynced keeps the controllers' informers, which start later, from making /readyz fail for a moment.
// Those of the server itself have synced before its port is served.
type alwaysSynced struct {
	informers.SharedInformerFactory
}

func (alwaysSynced) WaitForCacheSync(<-chan struct{}) map[reflect.Type]bool { return nil }

func (c *chain) addResources(ctx context.Context) error {
	resources.Add(c.registry, c.env, resources.Config{
		Keys: c.config.Keys, LocalNode: c.config.LocalNode, CheckStore: c.config.Store.Check,
	})
	if !c.config.NoMetrics {
		metrics.Add(c.registry, c.env)
	}
	addresses, err := serviceip.Add(ctx, c.registry, c.env, c.config.Store, c.config.ServiceCIDR, c.config.NodePorts)
	if err != nil {
		return err
	}
	c.addPart("service addresses", addresses)
	c.addPart("system objects", bootstrap.New(c.env, c.config.Store, c.config.ServiceCIDR, c.config.Advertised))
	return nil
}

func (c *chain) newBuiltinServer() (err error) {
	if err := c.registry.Open(); err != nil {
		return err
	}
	config := c.configFor(c.registry.Codecs)
	config.PostStartHooks = c.generic.PostStartHooks
	if c.builtin, err = config.Complete().New("yawl", c.crds.GenericAPIServer); err != nil {
		return err
	}
	c.routes, err = c.registry.Install(c.builtin, &config.Config, openapi.Types(c.registry.Scheme))
	return err
}

func (c *chain) notFound() server.DelegationTarget {
	return server.NewEmptyDelegateWithCustomHandler(notfoundhandler.New(c.registry.Codecs, genericfilters.NoMuxAndDiscoveryIncompleteKey))
}
