package store

import (
	"context"
	"iter"
	"path"
	"sync"

	"go.etcd.io/etcd/client/v3/kubernetes"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/etcd3"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
	"k8s.io/client-go/tools/cache"
)

// deleteWorkers lets the deletes of one collection share their fsyncs.
const deleteWorkers = 16

var versioner storage.APIObjectVersioner

// Objects stores the resources of an API server, encoded by codec as version.
func (s *Store) Objects(codec runtime.Codec, version runtime.GroupVersioner) generic.RESTOptionsGetter {
	return objects{s, storagebackend.Config{Codec: codec, EncodeVersioner: version}}
}

type objects struct {
	store  *Store
	config storagebackend.Config
}

func (o objects) GetRESTOptions(resource schema.GroupResource, _ runtime.Object) (generic.RESTOptions, error) {
	return generic.RESTOptions{
		StorageConfig:           o.config.ForResource(resource),
		Decorator:               o.store.open,
		ResourcePrefix:          prefixOf(resource),
		EnableGarbageCollection: true,
		DeleteCollectionWorkers: deleteWorkers,
	}, nil
}

func prefixOf(resource schema.GroupResource) string {
	return path.Join("/", resource.Group, resource.Resource)
}

// A resource is the storage of one kind. It has no cache, so it costs nothing while nobody asks for it:
// reads and writes are the library's, on etcd, and watches come from the feed.
type resource struct {
	storage.Interface
	prefix    string
	newObject func() runtime.Object
	feed      *feed
	topic     *topic
	// life ends its watches, which is how clients learn that a definition has changed.
	life context.Context
}

// open is a generic.StorageDecorator. The library's own would dial etcd anew for each resource.
func (s *Store) open(
	config *storagebackend.ConfigForResource, prefix string, _ func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object, _ storage.AttrFunc, _ storage.IndexerFuncs, _ *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	client := &kubernetes.Client{Client: s.backend.client, Kubernetes: s.backend.objects}
	raw, err := etcd3.New(client, s.compactor, config.Codec, newObject, newList, objectPrefix, prefix, config.GroupResource,
		identity.NewEncryptCheckTransformer(), etcd3.NewDefaultLeaseManagerConfig(),
		etcd3.NewDefaultDecoder(config.Codec, versioner), versioner)
	if err != nil {
		return nil, nil, err
	}
	r, closeWatches := s.newResource(prefix, newObject, func(value []byte) (runtime.Object, error) {
		return runtime.Decode(config.Codec, value)
	})
	r.Interface = raw
	return r, sync.OnceFunc(func() {
		closeWatches()
		raw.Close()
	}), nil
}

func (s *Store) newResource(prefix string, newObject func() runtime.Object, decode decoder) (r *resource, closeWatches func()) {
	life, end := context.WithCancel(s.backend.client.Ctx())
	r = &resource{prefix: prefix, newObject: newObject, feed: s.feed, topic: s.feed.addTopic(objectPrefix+prefix+"/", decode), life: life}
	return r, func() {
		end()
		s.feed.removeTopic(r.topic)
	}
}

// existing yields the objects as they were at a revision, each as if it had just been created.
func (r *resource) existing(ctx context.Context, k keys, revision int64) iter.Seq2[*event, error] {
	return func(yield func(*event, error) bool) {
		for kv, err := range r.feed.backend.read(ctx, k, revision) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(exclusiveEvent(&change{key: string(kv.Key), revision: kv.ModRevision, value: kv.Value}, r.topic.decode), nil) {
				return
			}
		}
	}
}
