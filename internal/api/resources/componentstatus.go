package resources

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/yawl-dev/yawl/internal/api/kind"
	"github.com/yawl-dev/yawl/internal/api/registry"
)

type (
	componentStatus     = corev1.ComponentStatus
	componentStatusList = corev1.ComponentStatusList
)

// componentStatuses reports on what upstream runs as separate programs. Here the
// scheduler and the controllers end with the process, so while it answers they depend only on the store.
type componentStatuses struct {
	of[componentStatus]
	rest.TableConvertor
	checkStore func(context.Context) error
}

func newComponentStatuses(checkStore func(context.Context) error) componentStatuses {
	return componentStatuses{checkStore: checkStore, TableConvertor: registry.Table(
		kind.NameColumn[*componentStatus](),
		kind.Text("Status", func(s *componentStatus) string {
			if s.Conditions[0].Status == corev1.ConditionTrue {
				return "Healthy"
			}
			return "Unhealthy"
		}),
		kind.Text("Message", func(s *componentStatus) string { return s.Conditions[0].Message }),
		kind.Text("Error", func(s *componentStatus) string { return s.Conditions[0].Error }),
	)}
}

func (componentStatuses) NamespaceScoped() bool   { return false }
func (componentStatuses) GetSingularName() string { return "componentstatus" }
func (componentStatuses) ShortNames() []string    { return []string{"cs"} }
func (componentStatuses) NewList() runtime.Object { return &componentStatusList{} }

func (c componentStatuses) all(ctx context.Context) (all []componentStatus) {
	health := corev1.ComponentCondition{Type: corev1.ComponentHealthy, Status: corev1.ConditionTrue, Message: "ok"}
	if err := c.checkStore(ctx); err != nil {
		health = corev1.ComponentCondition{Type: corev1.ComponentHealthy, Status: corev1.ConditionFalse, Error: err.Error()}
	}
	for _, name := range []string{"controller-manager", "etcd-0", "scheduler"} {
		all = append(all, componentStatus{ObjectMeta: metav1.ObjectMeta{Name: name}, Conditions: []corev1.ComponentCondition{health}})
	}
	return all
}

func (c componentStatuses) List(ctx context.Context, _ *internalversion.ListOptions) (runtime.Object, error) {
	return &componentStatusList{Items: c.all(ctx)}, nil
}

func (c componentStatuses) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	for _, status := range c.all(ctx) {
		if status.Name == name {
			return &status, nil
		}
	}
	return nil, apierrors.NewNotFound(corev1.Resource("componentstatus"), name)
}
