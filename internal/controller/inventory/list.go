package inventory

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// listTimeout bounds how long a broken API holds up whoever asks all of them.
const listTimeout = 10 * time.Second

// List reads the metadata of a resource's objects from the API, past the cache.
// An empty namespace means all. A resource that has just been withdrawn has none.
func (inv *Inventory) List(ctx context.Context, r Resource, namespace string) ([]metav1.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list, err := inv.env.Metadata.Resource(r.GroupVersionResource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) && !r.Aggregated {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	objects := make([]metav1.Object, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	return objects, nil
}
