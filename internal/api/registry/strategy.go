package registry

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/yawl-dev/yawl/internal/api/kind"
)

// strategy presents one part of a kind, or the whole of it, to the generic store.
type strategy struct {
	runtime.ObjectTyper
	names.NameGenerator
	kind    kind.Any
	part    kind.Part[kind.Object]
	version fieldpath.APIVersion
}

func (r *Resource) strategy(part kind.Part[kind.Object]) *strategy {
	return &strategy{r.typer, names.SimpleNameGenerator, r.kind, part, fieldpath.APIVersion(r.version.String())}
}

func (s *strategy) whole() bool { return s.part.Name == "" }

func (s *strategy) NamespaceScoped() bool       { return s.kind.Namespaced }
func (s *strategy) Canonicalize(runtime.Object) {}

func (s *strategy) AllowCreateOnUpdate(context.Context) bool {
	return s.whole() && s.kind.CreateOnUpdate
}
func (s *strategy) AllowUnconditionalUpdate(context.Context) bool {
	return !s.kind.NeedsResourceVersion
}

func (s *strategy) PrepareForCreate(ctx context.Context, obj runtime.Object) {
	s.kind.BeforeCreate(ctx, obj.(kind.Object))
}

func (s *strategy) Validate(_ context.Context, obj runtime.Object) field.ErrorList {
	return s.kind.CheckCreate(obj.(kind.Object))
}

func (s *strategy) WarningsOnCreate(_ context.Context, obj runtime.Object) []string {
	return s.kind.Warnings(obj.(kind.Object))
}

func (s *strategy) PrepareForUpdate(ctx context.Context, obj, old runtime.Object) {
	s.kind.BeforeUpdate(ctx, s.part, obj.(kind.Object), old.(kind.Object))
}

func (s *strategy) ValidateUpdate(_ context.Context, obj, old runtime.Object) field.ErrorList {
	return s.part.Validate(obj.(kind.Object), old.(kind.Object))
}

// WarningsOnUpdate leaves out what was true before, so that a new label does not repeat old warnings.
func (s *strategy) WarningsOnUpdate(_ context.Context, obj, old runtime.Object) []string {
	if !s.whole() {
		return nil
	}
	return slices.DeleteFunc(s.kind.Warnings(obj.(kind.Object)), func(warning string) bool {
		return slices.Contains(s.kind.Warnings(old.(kind.Object)), warning)
	})
}

// GetResetFields names what a write through this part cannot change, and so must not come to own.
func (s *strategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	ignored := "status"
	switch {
	case s.kind.Status == nil:
		return nil
	case s.part.WritesStatus:
		ignored = "spec"
	}
	return map[fieldpath.APIVersion]*fieldpath.Set{s.version: fieldpath.NewSet(fieldpath.MakePathOrDie(ignored))}
}

func (s *strategy) DefaultGarbageCollectionPolicy(context.Context) rest.GarbageCollectionPolicy {
	if s.kind.OrphanByDefault {
		return rest.OrphanDependents
	}
	return rest.DeleteDependents
}

// graceful is a type of its own because the store tells graceful kinds by this method.
type graceful struct{ *strategy }

func (g graceful) CheckGracefulDelete(_ context.Context, obj runtime.Object, options *metav1.DeleteOptions) bool {
	options.GracePeriodSeconds = new(g.kind.GracePeriod(obj.(kind.Object), options.GracePeriodSeconds))
	return true
}
