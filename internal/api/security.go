package api

import (
	"context"
	"math"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/yawl-dev/yawl/internal/api/admission"
	"github.com/yawl-dev/yawl/internal/api/authn"
	"github.com/yawl-dev/yawl/internal/api/authz"
	"github.com/yawl-dev/yawl/internal/api/fresh"
	"github.com/yawl-dev/yawl/internal/api/project"
	"github.com/yawl-dev/yawl/internal/api/project/projectv1"
	"github.com/yawl-dev/yawl/internal/api/recorder"
	"github.com/yawl-dev/yawl/internal/api/registry"
	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/memory"
	"github.com/yawl-dev/yawl/internal/model/history"
)

// secure sets who may do what, and what is admitted.
func (c *chain) secure() error {
	caches := fresh.New(c.env)
	identity, err := authn.New(c.env, caches, c.config.Keys, c.config.Authentication)
	if err != nil {
		return err
	}
	c.closers = append(c.closers, identity.Close)
	access := authz.New(c.env, caches, c.config.Authorization)
	admit, err := admission.New(admission.Config{
		Switches: c.config.Admission,
		Env:      c.env, Caches: caches, Authorizer: access, Services: c.services, Connections: c.webhookAuth, Ingress: c.config.Ingress,
		QuotasCounted: c.config.QuotasCounted,
	})
	if err != nil {
		return err
	}
	c.closers = append(c.closers, admit.Close)
	for resource := range c.registry.All() {
		afterWrite(resource, caches.Wrote)
	}

	c.generic.Authentication.Authenticator = withGrownStack(identity.Requests())
	c.generic.Authentication.APIAudiences = identity.Audiences
	c.generic.Authentication.RequestHeaderConfig = authn.FrontProxy()
	c.generic.Authorization.Authorizer = recorder.Open(access.Authorize)
	c.generic.AdmissionControl = admit

	served := map[schema.GroupVersion]map[string]rest.Storage{
		corev1.SchemeGroupVersion:           {"serviceaccounts/token": identity.TokenRequests()},
		authenticationv1.SchemeGroupVersion: identity.Reviews(),
		authorizationv1.SchemeGroupVersion:  access.Reviews(),
	}
	if c.config.Projects {
		served[projectv1.Version] = project.Resources(c.env.Client, access)
	}
	for version, resources := range served {
		for path, storage := range resources {
			c.registry.Add(version, path, storage)
		}
	}

	past := recorder.New(c.env, c.config.Store)
	for resource := range c.registry.All() {
		past.Follow(resource)
	}
	c.addPart("history", past)

	namespaces := fresh.Of[*corev1.Namespace](caches)
	c.addPart("access control", component.Func(func(ctx context.Context, status *component.Status) error {
		status.Follow(identity.Problem)
		for path, document := range identity.Discovery() {
			c.builtin.Handler.NonGoRestfulMux.Handle(path, document)
		}
		c.builtin.Handler.NonGoRestfulMux.Handle(history.Path, past.Handler(access.Authorize))
		if err := caches.Start(ctx); err != nil {
			return err
		}
		namespaces.Until(ctx, func() bool {
			_, exists := namespaces.Get("", metav1.NamespaceSystem)
			return exists
		})
		install(ctx, status, access.Install, admit.Install, identity.Publish, identity.TrackLegacyTokens)
		<-ctx.Done()
		return nil
	}))
	return nil
}

// withGrownStack is there because authentication is the first code of ours on the goroutine that the library starts for each request.
func withGrownStack(next authenticator.Request) authenticator.RequestFunc {
	return func(r *http.Request) (*authenticator.Response, bool, error) {
		memory.GrowStack()
		return next.AuthenticateRequest(r)
	}
}

// install runs the steps side by side until all succeed. It is ready after the first round however
// that went: a webhook may be what refuses a step, and its owner needs the server in order to mend it.
func install(ctx context.Context, status *component.Status, steps ...func(context.Context) error) {
	again := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Steps: math.MaxInt, Cap: time.Minute}.DelayFunc()
	_ = again.Until(ctx, true, true, func(ctx context.Context) (bool, error) { // fails only when ctx ends
		var round errgroup.Group
		for _, step := range steps {
			round.Go(func() error { return step(ctx) })
		}
		err := round.Wait()
		status.Ready()
		status.Waiting(err)
		return err == nil, nil
	})
}

// afterWrite calls wrote with each object that the resource stores or deletes, before the client is answered.
func afterWrite(resource *registry.Resource, wrote func(runtime.Object)) {
	resource.AfterCreate = then(resource.AfterCreate, wrote)
	resource.AfterUpdate = then(resource.AfterUpdate, wrote)
	resource.AfterDelete = then(resource.AfterDelete, wrote)
}

func then[Options any](first func(runtime.Object, Options), second func(runtime.Object)) func(runtime.Object, Options) {
	return func(obj runtime.Object, options Options) {
		if first != nil {
			first(obj, options)
		}
		second(obj)
	}
}
