package v1

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// DeepCopy returns a Database that shares no memory with db.
func (db *Database) DeepCopy() *Database {
	c := *db
	c.ObjectMeta = *db.ObjectMeta.DeepCopy()
	c.Spec.Storage.Size = db.Spec.Storage.Size.DeepCopy()
	c.Status.Conditions = slices.Clone(db.Status.Conditions)
	return &c
}

// DeepCopyObject implements runtime.Object.
func (db *Database) DeepCopyObject() runtime.Object { return db.DeepCopy() }

// DeepCopyObject implements runtime.Object.
func (list *DatabaseList) DeepCopyObject() runtime.Object {
	c := &DatabaseList{TypeMeta: list.TypeMeta, ListMeta: *list.DeepCopy(), Items: make([]Database, len(list.Items))}
	for i := range list.Items {
		c.Items[i] = *list.Items[i].DeepCopy()
	}
	return c
}
