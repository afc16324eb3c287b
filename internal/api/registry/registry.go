// Package registry serves declared kinds through k8s.io/apiserver, with one implementation for all.
package registry

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/yawl-dev/yawl/internal/api/kind"
)

// Backend is where objects are kept.
type Backend interface {
	Objects(codec runtime.Codec, version runtime.GroupVersioner) generic.RESTOptionsGetter
}

// A Registry is all that the built-in API serves. It is filled first, and then installed.
type Registry struct {
	Scheme *runtime.Scheme
	Codecs serializer.CodecFactory

	backend Backend
	// served maps a path such as "pods" or "pods/log" to what answers it.
	served map[schema.GroupVersion]map[string]rest.Storage
	stored map[schema.GroupResource]*Resource
	views  []*Resource
}

// New returns a registry that serves kinds from backend.
func New(backend Backend, kinds []kind.Any) (*Registry, error) {
	r := &Registry{
		Scheme:  newScheme(),
		backend: backend,
		served:  map[schema.GroupVersion]map[string]rest.Storage{},
		stored:  map[schema.GroupResource]*Resource{},
	}
	r.Codecs = serializer.NewCodecFactory(r.Scheme,
		serializer.WithStreamingCollectionEncodingToJSON(), serializer.WithStreamingCollectionEncodingToProtobuf())
	for _, k := range kinds {
		if err := r.declare(k); err != nil {
			return nil, fmt.Errorf("declaring %s: %w", k.Resource, err)
		}
		r.serve(k)
	}
	return r, nil
}

// Add serves storage at path, such as "tokenreviews" or "pods/log", in place of what was there.
// The types that it takes and returns are registered for it.
func (r *Registry) Add(version schema.GroupVersion, path string, storage rest.Storage) {
	r.registerTypesOf(version, storage)
	if r.served[version] == nil {
		r.served[version] = map[string]rest.Storage{}
	}
	r.served[version][path] = storage
}

// Stored returns the resource of a declared kind, to set hooks on or to wrap.
func (r *Registry) Stored(group, resource string) *Resource {
	stored, ok := r.stored[schema.GroupResource{Group: group, Resource: resource}]
	if !ok {
		panic(fmt.Sprintf("no kind is declared for %q in group %q", resource, group))
	}
	return stored
}

func (r *Registry) serve(k kind.Any) {
	resource := r.newResource(k)
	r.stored[resource.DefaultQualifiedResource] = resource
	r.addWithSubresources(resource)
	for _, view := range k.Views {
		viewed := resource.viewedAs(view)
		r.views = append(r.views, viewed)
		r.addWithSubresources(viewed)
	}
}

func (r *Registry) addWithSubresources(resource *Resource) {
	k, version := resource.kind, resource.version
	r.Add(version, k.Resource, resource)
	for _, p := range k.Subresources() {
		r.Add(version, k.Resource+"/"+p.Name, newPart(resource, p))
	}
	if k.Scale != nil {
		r.Add(version, k.Resource+"/scale", &scale{parent: resource})
	}
}
