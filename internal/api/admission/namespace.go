package admission

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission/plugin/namespace/lifecycle"

	"github.com/yawl-dev/yawl/internal/api/fresh"
)

// newLifecycle refuses new objects in a namespace that is missing or on its way out.
func newLifecycle(config Config) (step, error) {
	plugin, err := lifecycle.NewLifecycle(sets.New(metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic))
	if err != nil {
		return nil, err
	}
	// The plugin sleeps for 50 ms on a namespace that its cache lacks, and a fresh cache lacks none.
	fresh.Of[*corev1.Namespace](config.Caches)
	plugin.SetExternalKubeInformerFactory(config.Env.Informers)
	plugin.SetExternalKubeClientSet(config.Env.Client)
	return func(ctx context.Context, w write) error {
		if !plugin.Handles(w.GetOperation()) {
			return nil
		}
		return plugin.Admit(ctx, w, w.objects)
	}, nil
}
