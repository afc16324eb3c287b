// Package core declares the stored kinds of core/v1.
package core

import "github.com/yawl-dev/yawl/internal/api/kind"

// Kinds are all the stored kinds of the group.
var Kinds = []kind.Any{
	ConfigMap.Any(),
	Endpoints.Any(),
	Event.Any(),
	LimitRange.Any(),
	Namespace.Any(),
	Node.Any(),
	PersistentVolume.Any(),
	PersistentVolumeClaim.Any(),
	Pod.Any(),
	PodTemplate.Any(),
	ReplicationController.Any(),
	ResourceQuota.Any(),
	Secret.Any(),
	Service.Any(),
	ServiceAccount.Any(),
}
