// Package operator runs tinydb databases on Kubernetes.
package operator

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"

	v1 "github.com/yawl-dev/yawl/examples/operator/api/v1"
	"github.com/yawl-dev/yawl/examples/operator/internal/controller"
	"github.com/yawl-dev/yawl/examples/operator/internal/webhook"
)

// NewManager returns a manager that has the controller and the webhook.
// Servers run image. options says what differs between a pod and a test.
func NewManager(config *rest.Config, image string, options ctrl.Options) (ctrl.Manager, error) {
	options.Scheme, options.Cache = runtime.NewScheme(), controller.CacheOptions()
	if err := errors.Join(builtin.AddToScheme(options.Scheme), v1.AddToScheme(options.Scheme)); err != nil {
		return nil, err
	}
	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		return nil, err
	}
	return manager, errors.Join(
		controller.Setup(manager, image),
		webhook.Setup(manager),
		manager.AddReadyzCheck("webhook", manager.GetWebhookServer().StartedChecker()),
	)
}
