package kind

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The steps of a write, in the order that Kind documents. The registry and the
// table tests of each kind both go through them.

// BeforeCreate makes a defaulted object ready to be checked and stored.
func (k Any) BeforeCreate(ctx context.Context, obj Object) {
	if k.Status != nil && !k.KeepStatusOnCreate {
		member(obj, "Status").SetZero()
	}
	if k.Generation != nil {
		obj.SetGeneration(1)
	}
	k.PrepareCreate(ctx, obj)
}

// CheckCreate returns all that is wrong with a new object.
func (k Any) CheckCreate(obj Object) field.ErrorList {
	return slices.Concat(
		validation.ValidateObjectMetaAccessor(obj, k.Namespaced, k.Name, field.NewPath("metadata")),
		k.Validate(obj),
		k.ValidateCreate(obj),
	)
}

// Whole is the Part for an update of the resource itself.
func (k Any) Whole() Part[Object] {
	return Part[Object]{
		Prepare: func(ctx context.Context, obj, old Object) {
			if k.Status != nil {
				member(obj, "Status").Set(member(old.DeepCopyObject().(Object), "Status"))
			}
			k.PrepareUpdate(ctx, obj, old)
		},
		Validate: func(obj, old Object) field.ErrorList {
			return append(k.Validate(obj), k.ValidateUpdate(obj, old)...)
		},
	}
}

// Subresources returns the kind's Parts, with status among them.
func (k Any) Subresources() []Part[Object] {
	if k.Status == nil {
		return k.Parts
	}
	return append(slices.Clone(k.Parts), Part[Object]{
		Name: "status",
		Prepare: func(ctx context.Context, obj, old Object) {
			member(obj, "Spec").Set(member(old.DeepCopyObject().(Object), "Spec"))
			k.Status.Prepare(ctx, obj, old)
		},
		Validate:     k.Status.Validate,
		WritesStatus: true,
	})
}

// BeforeUpdate makes a defaulted object, sent to part, ready to be checked and stored.
func (k Any) BeforeUpdate(ctx context.Context, part Part[Object], obj, old Object) {
	part.Prepare(ctx, obj, old)
	if k.Generation != nil && !part.WritesStatus && k.Generation(obj, old) {
		obj.SetGeneration(old.GetGeneration() + 1)
	}
}
