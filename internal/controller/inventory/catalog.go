package inventory

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// A Catalog is the resources that were served at one moment. It does not
// change, but the objects in its Shelves do.
type Catalog struct {
	Shelves  []*Shelf
	Failures []Failure

	byKind map[schema.GroupKind]*Shelf
}

// Shelf returns nil for a kind that is not served.
func (c *Catalog) Shelf(kind schema.GroupKind) *Shelf { return c.byKind[kind] }

// An Item is an object, with the shelf that it is on.
type Item struct {
	metav1.Object
	Shelf *Shelf
}

// Dependents returns the cached objects that name the owner.
func (c *Catalog) Dependents(owner types.UID) []Item {
	var items []Item
	for _, shelf := range c.Shelves {
		for _, obj := range shelf.lookUp(ownerIndex, string(owner)) {
			items = append(items, Item{obj, shelf})
		}
	}
	return items
}

// patience is how long a new shelf may take to fill before it is thought broken.
const patience = 3 * time.Second

// Filling returns how much longer it is worth waiting for the shelves that are not synced.
func (c *Catalog) Filling() time.Duration {
	var longest time.Duration
	for _, shelf := range c.Shelves {
		if shelf.Watched() && !shelf.Synced() {
			longest = max(longest, patience-time.Since(shelf.opened))
		}
	}
	return longest
}

// A Shelf is the cached objects of one resource. They are shared, and only their metadata may be relied on.
type Shelf struct {
	Resource

	informer cache.SharedIndexInformer // nil if the resource is not watched
	shared   bool                      // somebody else runs the informer
	opened   time.Time
	close    context.CancelFunc
}

// Watched is false for a shelf that stays empty.
func (s *Shelf) Watched() bool { return s.informer != nil }

// Synced reports whether the shelf has been filled.
func (s *Shelf) Synced() bool { return s.Watched() && cache.IsDone(s.informer.HasSyncedChecker()) }

// Get returns nil if there is no such object.
func (s *Shelf) Get(namespace, name string) metav1.Object {
	if !s.Watched() {
		return nil
	}
	item, _, _ := s.informer.GetStore().GetByKey(cache.NewObjectName(namespace, name).String())
	obj, _ := item.(metav1.Object)
	return obj
}

// In returns the objects of one namespace.
func (s *Shelf) In(namespace string) []metav1.Object {
	return s.lookUp(cache.NamespaceIndex, namespace)
}

func (s *Shelf) lookUp(index, value string) []metav1.Object {
	if !s.Watched() {
		return nil
	}
	items, _ := s.informer.GetIndexer().ByIndex(index, value) // fails only for an index that does not exist
	objects := make([]metav1.Object, len(items))
	for i, item := range items {
		objects[i] = item.(metav1.Object)
	}
	return objects
}

const ownerIndex = "owners"

func owners(obj any) ([]string, error) {
	var uids []string
	for _, ref := range obj.(metav1.Object).GetOwnerReferences() {
		uids = append(uids, string(ref.UID))
	}
	return uids, nil
}
