package garbage

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yawl-dev/yawl/internal/controller/inventory"
)

// orphanDependents frees the owner's dependents, then lets it go. It lists
// them from the API, because one that a cache had missed would be deleted.
func (c *collector) orphanDependents(ctx context.Context, catalog *inventory.Catalog, owner inventory.Item) error {
	var group errgroup.Group
	group.SetLimit(workersPerKind)
	for _, shelf := range catalog.Shelves {
		if shelf.Synced() && (shelf.Namespaced || !owner.Shelf.Namespaced) {
			group.Go(func() error { return c.orphanOn(ctx, shelf, owner) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return c.removeFinalizer(ctx, owner, metav1.FinalizerOrphanDependents)
}

func (c *collector) orphanOn(ctx context.Context, shelf *inventory.Shelf, owner inventory.Item) error {
	objects, err := c.inventory.List(ctx, shelf.Resource, owner.GetNamespace())
	if err != nil {
		// A broken API holds up only an owner that is known to have dependents in it.
		if slices.ContainsFunc(c.inventory.Catalog().Dependents(owner.GetUID()), func(d inventory.Item) bool { return d.Shelf == shelf }) {
			return err
		}
		return nil
	}
	for _, obj := range objects {
		if rest := withoutOwner(obj.GetOwnerReferences(), owner.GetUID()); len(rest) < len(obj.GetOwnerReferences()) {
			if err := c.patch(ctx, shelf.Resource, obj, metadataPatch{OwnerReferences: &rest}); err != nil {
				return err
			}
		}
	}
	return nil
}
