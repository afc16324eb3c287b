package registry

import (
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/emicklei/go-restful/v3"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/server"
)

// Routes answers requests for resources. It builds the routes of each at its first request:
// those of all take a third of the heap, and the library tries them one by one.
type Routes struct {
	registry *Registry
	// template lacks only what differs between versions.
	template   endpoints.APIGroupVersion
	byResource map[schema.GroupVersionResource]family
	next       http.Handler
}

// A family is the routes of a resource and its subresources. Few requests need the complete ones.
type family struct {
	shortcuts func() []shortcut
	complete  func() (*restful.Container, error)
}

func (r *Registry) newRoutes(template endpoints.APIGroupVersion, next http.Handler) *Routes {
	// Install has registered the equivalent kinds already.
	template.EquivalentResourceRegistry = sealed{template.EquivalentResourceRegistry}
	routes := &Routes{registry: r, template: template, next: next, byResource: map[schema.GroupVersionResource]family{}}
	for version, served := range r.served {
		families := map[string]map[string]rest.Storage{}
		for path, storage := range served {
			resource, _, _ := strings.Cut(path, "/")
			if families[resource] == nil {
				families[resource] = map[string]rest.Storage{}
			}
			families[resource][path] = storage
		}
		for resource, storage := range families {
			routes.byResource[version.WithResource(resource)] = routes.newFamily(version, storage)
		}
	}
	return routes
}

func (r *Routes) newFamily(version schema.GroupVersion, storage map[string]rest.Storage) family {
	return family{
		shortcuts: sync.OnceValue(func() []shortcut {
			container, err := r.build(version, storage)
			if err != nil {
				return nil // complete reports it
			}
			return shortcutsTo(container.RegisteredWebServices()[0])
		}),
		complete: sync.OnceValues(func() (*restful.Container, error) { return r.build(version, storage) }),
	}
}

type sealed struct {
	runtime.EquivalentResourceMapper
}

func (sealed) RegisterKindFor(schema.GroupVersionResource, string, schema.GroupVersionKind) {}

func (r *Routes) build(version schema.GroupVersion, storage map[string]rest.Storage) (*restful.Container, error) {
	unfiltered := func(h http.Handler) http.Handler { return h }
	container := server.NewAPIServerHandler(version.String(), r.template.Serializer, unfiltered, nil).GoRestfulContainer
	group := r.template
	group.Root, group.GroupVersion, group.Storage = rootOf(version), version, storage
	if _, _, err := group.InstallREST(container); err != nil {
		return nil, fmt.Errorf("installing %s: %w", version, err)
	}
	return container, nil
}

func (r *Routes) familyOf(req *http.Request) (family, bool) {
	info, ok := request.RequestInfoFrom(req.Context())
	if !ok || !info.IsResourceRequest {
		return family{}, false
	}
	routes, ok := r.byResource[schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}]
	return routes, ok
}

// Serves reports whether a request is for a built-in resource.
func (r *Routes) Serves(req *http.Request) bool {
	_, ok := r.familyOf(req)
	return ok
}

func (r *Routes) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	routes, ok := r.familyOf(req)
	if !ok {
		r.next.ServeHTTP(w, req)
		return
	}
	shortcuts, segments := routes.shortcuts(), segmentsOf(req.URL.Path)
	for i := range shortcuts {
		if shortcuts[i].fits(req, segments) {
			shortcuts[i].serve(restful.NewRequest(req), restful.NewResponse(w))
			return
		}
	}
	container, err := routes.complete()
	if err != nil {
		responsewriters.InternalError(w, req, err)
		return
	}
	container.Dispatch(w, req)
}

// Complete returns all routes of the version for which the server has only a stub. Any other service is complete already.
func (r *Routes) Complete(service *restful.WebService) (*restful.WebService, error) {
	for version, served := range r.registry.served {
		if pathOf(version) != service.RootPath() {
			continue
		}
		container, err := r.build(version, served)
		if err != nil {
			return nil, err
		}
		return container.RegisteredWebServices()[0], nil
	}
	return service, nil
}
