package registry

import (
	"context"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/yawl-dev/yawl/internal/api/kind"
)

var scaleKind = autoscalingv1.SchemeGroupVersion.WithKind("Scale")

// scale serves the scale subresource.
type scale struct{ parent *Resource }

func (s *scale) New() runtime.Object { return &autoscalingv1.Scale{} }
func (s *scale) Destroy()            {}

func (s *scale) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind { return scaleKind }

func (s *scale) ConvertToTable(ctx context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	type T = *autoscalingv1.Scale
	return Table(
		kind.NameColumn[T](),
		kind.Number("Desired", func(s T) int64 { return int64(s.Spec.Replicas) }),
		kind.Number("Available", func(s T) int64 { return int64(s.Status.Replicas) }),
		kind.AgeColumn[T](),
	).ConvertToTable(ctx, obj, options)
}

func (s *scale) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	obj, err := s.parent.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return s.of(obj), nil
}

func (s *scale) Update(
	ctx context.Context, name string, update rest.UpdatedObjectInfo,
	_ rest.ValidateObjectFunc, admit rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	admitAsScale := func(ctx context.Context, obj, old runtime.Object) error { return admit(ctx, s.of(obj), s.of(old)) }
	obj, _, err := s.parent.Update(ctx, name, scaleUpdate{update, s}, nil, admitAsScale, false, options)
	if err != nil {
		return nil, false, err
	}
	return s.of(obj), false, nil
}

func (s *scale) of(parent runtime.Object) *autoscalingv1.Scale {
	obj := parent.(kind.Object)
	wanted, observed, selector := s.parent.kind.Scale.Get(obj)
	return &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Name: obj.GetName(), Namespace: obj.GetNamespace(), UID: obj.GetUID(),
			ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: wanted},
		Status: autoscalingv1.ScaleStatus{Replicas: observed, Selector: selector},
	}
}

// scaleUpdate applies an update of a Scale to the object behind it, and carries ownership of the count both ways.
type scaleUpdate struct {
	rest.UpdatedObjectInfo
	scale *scale
}

func (u scaleUpdate) UpdatedObject(ctx context.Context, old runtime.Object) (runtime.Object, error) {
	parent, obj := u.scale.parent, old.DeepCopyObject().(kind.Object)
	owners := managedfields.NewScaleHandler(obj.GetManagedFields(), parent.version,
		managedfields.ResourcePathMappings{parent.version.String(): fieldpath.MakePathOrDie("spec", "replicas")})
	before := u.scale.of(obj)
	var err error
	if before.ManagedFields, err = owners.ToSubresource(); err != nil {
		return nil, err
	}
	updated, err := u.UpdatedObjectInfo.UpdatedObject(ctx, before)
	if err != nil {
		return nil, err
	}
	after := updated.(*autoscalingv1.Scale)
	if errs := validation.ValidateNonnegativeField(int64(after.Spec.Replicas), field.NewPath("spec", "replicas")); len(errs) > 0 {
		return nil, apierrors.NewInvalid(scaleKind.GroupKind(), obj.GetName(), errs)
	}
	parent.kind.Scale.Set(obj, after.Spec.Replicas)
	obj.SetResourceVersion(after.ResourceVersion)
	managed, err := owners.ToParent(after.ManagedFields)
	obj.SetManagedFields(managed)
	return obj, err
}
