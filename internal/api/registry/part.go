package registry

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/yawl-dev/yawl/internal/api/kind"
)

// part serves a subresource, such as status, that reads and writes the whole object.
type part struct {
	rest.TableConvertor
	parent   *Resource
	strategy *strategy
}

// putOnly hides a part's Get, and without that the server offers no patch either.
type putOnly interface {
	rest.Storage
	rest.Updater
	rest.ResetFieldsStrategy
}

func newPart(parent *Resource, p kind.Part[kind.Object]) rest.Storage {
	served := &part{parent.TableConvertor, parent, parent.strategy(p)}
	if p.PutOnly {
		return struct{ putOnly }{served}
	}
	return served
}

func (p *part) New() runtime.Object { return p.parent.New() }
func (p *part) Destroy()            {}

func (p *part) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return p.strategy.GetResetFields()
}

func (p *part) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return p.parent.Get(ctx, name, options)
}

func (p *part) Update(
	ctx context.Context, name string, update rest.UpdatedObjectInfo,
	admitCreate rest.ValidateObjectFunc, admit rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions,
) (runtime.Object, bool, error) {
	store := *p.parent.Store
	store.UpdateStrategy, store.BeginUpdate = p.strategy, nil
	return store.Update(ctx, name, update, admitCreate, admit, false, options)
}
