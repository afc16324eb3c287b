// Package api assembles the API server: the aggregator in front, then the
// built-in kinds, then custom resources.
package api

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/yawl-dev/yawl/internal/api/admission"
	"github.com/yawl-dev/yawl/internal/api/authn"
	"github.com/yawl-dev/yawl/internal/api/authz"
	"github.com/yawl-dev/yawl/internal/api/loopback"
	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/kube"
	"github.com/yawl-dev/yawl/internal/cluster/pki"
	"github.com/yawl-dev/yawl/internal/store"
)

// Config is what the API server is made of.
type Config struct {
	// Store must be ready when the server runs.
	Store *store.Store
	Keys  *pki.Keys
	// CredentialDir is a private folder for the credentials that libraries read from files.
	CredentialDir string

	// Listeners are closed by the server. Hosts are the names and addresses in its certificate.
	Listeners []net.Listener
	Hosts     []string
	// Advertised is where pods reach this server, behind the kubernetes Service.
	Advertised           netip.AddrPort
	PodCIDR, ServiceCIDR netip.Prefix
	// LocalNode is the node in this process, if any. It is reached on loopback.
	LocalNode string
	// Projects serves OpenShift's view of namespaces.
	Projects bool
	// Ingress says that the built-in Ingress controller runs.
	Ingress bool
	// QuotasCounted says that the quota controller runs.
	QuotasCounted bool

	Options
	Audit Audit
	Log   *slog.Logger
}

// Options change how the server behaves. The zero value of each is its default.
type Options struct {
	Authentication authn.Options
	Authorization  authz.Options
	Admission      admission.Switches
	// Certificate is served in place of one from the cluster's CA.
	Certificate *pki.Credential
	NodePorts   utilnet.PortRange
	// NoMetrics leaves out metrics.k8s.io, which upstream has only through an add-on.
	NoMetrics bool
	// Notices are sent as warnings with the first answer to a client.
	Notices []string
}

// A Server is a component.
type Server struct {
	config Config
	// Env reaches this server from inside the process, with full rights. The server closes it.
	Env *kube.Env

	loopback *loopback.Transport
}

// New returns a server that is not running yet.
func New(config Config) (*Server, error) {
	s := &Server{config: config, loopback: loopback.New()}
	var err error
	s.Env, err = kube.NewEnv(&rest.Config{Host: "https://loopback", BearerToken: rand.Text(), Transport: s.loopback}, config.Log)
	return s, err
}

// Run serves until ctx ends. It is ready when /readyz is, and the objects that every cluster has exist.
func (s *Server) Run(ctx context.Context, status *component.Status) error {
	connected, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	listener := merge(connected, s.config.Listeners)
	defer listener.Close()
	c, err := s.newChain(ctx, listener)
	if err != nil {
		s.Env.Close()
		return err
	}
	s.loopback.Serve(c.front.GenericAPIServer.Handler)

	// The server's own parts are its clients, so they stop while it still answers.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	parts, stopped := component.NewGroup(), make(chan error, 1)
	status.Follow(parts.Problem)
	prepared := c.front.GenericAPIServer.PrepareRun()
	err = s.startParts(ctx, serving, c, parts)
	if err == nil {
		go c.awaitPaths(serving)
		go func() { stopped <- prepared.RunWithContext(serving) }()
		err = awaitHealth(ctx, status, c.front.GenericAPIServer.HealthzChecks())
	} else {
		stopped <- nil
	}
	if err == nil {
		status.Ready()
		select {
		case <-ctx.Done():
		case <-parts.Failed():
		}
	}

	if failure := parts.Stop(); failure != nil {
		err = failure // a start that failed has only repeated it
	}
	s.Env.Close()
	stopServing()
	serverErr := <-stopped
	c.close()
	return errors.Join(err, serverErr)
}

// startParts fills the caches and creates the first objects, before the port is
// served. The libraries' own start-up then finds nothing to wait for, where it would poll every 100 ms.
func (s *Server) startParts(ctx, serving context.Context, c *chain, parts *component.Group) error {
	s.Env.StartInformers()
	c.crds.Informers.Start(serving.Done())
	c.front.APIRegistrationInformers.Start(serving.Done())
	if err := s.Env.Informers.WaitForCacheSyncWithContext(ctx).AsError(); err != nil {
		return err
	}
	if !cache.WaitFor(ctx, "", c.crdCache().Informer.HasSyncedChecker(), c.apiServiceCache().Informer.HasSyncedChecker()) {
		return ctx.Err()
	}
	return parts.Start(ctx, c.parts...)
}

// awaitHealth polls, because the library's start-up hooks can be observed in no other way.
func awaitHealth(ctx context.Context, status *component.Status, checks []healthz.HealthChecker) error {
	again := time.NewTicker(2 * time.Millisecond)
	defer again.Stop()
	request := (&http.Request{}).WithContext(ctx)
	for _, check := range checks {
		for err := check.Check(request); err != nil; err = check.Check(request) {
			status.Waiting(fmt.Errorf("%s: %w", check.Name(), err))
			select {
			case <-again.C:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}
