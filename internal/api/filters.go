package api

import (
	"context"
	"net/http"
	"slices"

	endpoints "k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/filters/impersonation"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/filters"
)

type filter func(next http.Handler) http.Handler

// filtered puts the library's filters before api. Its own chain would also trace each request and time each
// filter, for a tenth of a write's CPU, and yawl exports no traces. limit bounds the requests in flight.
func (c *chain) filtered(api http.Handler, g *server.Config, limit filter) http.Handler {
	audit, policy, isLong := g.AuditBackend, g.AuditPolicyRuleEvaluator, g.LongRunningFunc
	who, may := g.Authentication, g.Authorization.Authorizer
	refuse := endpoints.WithFailedAuthenticationAudit(endpoints.Unauthorized(g.Serializer), audit, policy)
	impersonate := impersonation.WithImpersonation
	if g.FeatureGate.Enabled(features.ConstrainedImpersonation) {
		impersonate = impersonation.WithConstrainedImpersonation
	}

	inOrder := []filter{
		endpoints.WithAuditInit,
		func(next http.Handler) http.Handler { return filters.WithPanicRecovery(next, g.RequestInfoResolver) },
		func(next http.Handler) http.Handler {
			return endpoints.WithMuxAndDiscoveryComplete(next, c.allPathsKnown)
		},
		endpoints.WithRequestReceivedTimestamp,
		func(next http.Handler) http.Handler { return endpoints.WithRequestInfo(next, g.RequestInfoResolver) },
		endpoints.WithLatencyTrackers,
		filters.WithHTTPLogging,
		endpoints.WithCacheControl,
		func(next http.Handler) http.Handler {
			return filters.WithWatchTerminationDuringShutdown(next, shutdown(g.ShutdownInitiatedNotify()), g.WatchRequestWaitGroup)
		},
		func(next http.Handler) http.Handler {
			return filters.WithWaitGroup(next, isLong, g.NonLongRunningRequestWaitGroup)
		},
		func(next http.Handler) http.Handler {
			return endpoints.WithRequestDeadline(next, audit, policy, isLong, g.Serializer, g.RequestTimeout)
		},
		func(next http.Handler) http.Handler { return c.endAtDeadline(next, isLong) },
		endpoints.WithWarningRecorder,
		func(next http.Handler) http.Handler {
			return endpoints.WithAuthentication(next, who.Authenticator, refuse, who.APIAudiences, who.RequestHeaderConfig)
		},
		func(next http.Handler) http.Handler { return endpoints.WithAudit(next, audit, policy, isLong) },
		func(next http.Handler) http.Handler { return impersonate(next, may, g.Serializer) },
		limit,
		func(next http.Handler) http.Handler { return endpoints.WithAuthorization(next, may, g.Serializer) },
	}
	for _, put := range slices.Backward(inOrder) {
		api = put(api)
	}
	return api
}

type shutdown <-chan struct{}

func (s shutdown) ShuttingDown() <-chan struct{} { return s }

// awaitPaths ends the time in which an unknown path is answered with 503, because it may be that of a custom resource.
func (c *chain) awaitPaths(ctx context.Context) {
	for _, installed := range c.front.GenericAPIServer.MuxAndDiscoveryCompleteSignals() {
		select {
		case <-installed:
		case <-ctx.Done():
			return
		}
	}
	close(c.allPathsKnown)
}
