package api

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/yawl-dev/yawl/internal/api/openapi"
)

// Prepare reads the schemas of the kinds that a first start writes. It needs no store, so it can use the core that opening one leaves idle.
func Prepare() {
	openapi.Prepare(
		corev1.Namespace{}, corev1.Service{}, corev1.Endpoints{}, discoveryv1.EndpointSlice{}, networkingv1.ServiceCIDR{},
		flowcontrolv1.FlowSchema{}, flowcontrolv1.PriorityLevelConfiguration{}, schedulingv1.PriorityClass{},
		rbacv1.ClusterRole{}, rbacv1.ClusterRoleBinding{}, rbacv1.Role{}, rbacv1.RoleBinding{},
		corev1.ConfigMap{}, corev1.ServiceAccount{}, corev1.Node{}, corev1.Event{}, coordinationv1.Lease{},
		storagev1.StorageClass{}, storagev1.CSINode{},
	)
}
