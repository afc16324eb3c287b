// Package kinds lists the stored kinds that yawl serves. Each API group has a package below this one.
package kinds

import (
	"slices"

	"github.com/yawl-dev/yawl/internal/api/kind"
	"github.com/yawl-dev/yawl/internal/api/kinds/admissionregistration"
	"github.com/yawl-dev/yawl/internal/api/kinds/apps"
	"github.com/yawl-dev/yawl/internal/api/kinds/autoscaling"
	"github.com/yawl-dev/yawl/internal/api/kinds/batch"
	"github.com/yawl-dev/yawl/internal/api/kinds/certificates"
	"github.com/yawl-dev/yawl/internal/api/kinds/coordination"
	"github.com/yawl-dev/yawl/internal/api/kinds/core"
	"github.com/yawl-dev/yawl/internal/api/kinds/discovery"
	"github.com/yawl-dev/yawl/internal/api/kinds/flowcontrol"
	"github.com/yawl-dev/yawl/internal/api/kinds/networking"
	"github.com/yawl-dev/yawl/internal/api/kinds/node"
	"github.com/yawl-dev/yawl/internal/api/kinds/policy"
	"github.com/yawl-dev/yawl/internal/api/kinds/rbac"
	"github.com/yawl-dev/yawl/internal/api/kinds/resource"
	"github.com/yawl-dev/yawl/internal/api/kinds/scheduling"
	"github.com/yawl-dev/yawl/internal/api/kinds/storage"
	"github.com/yawl-dev/yawl/internal/api/kinds/storagemigration"
)

// All returns every kind.
func All() []kind.Any {
	all := slices.Concat(
		admissionregistration.Kinds,
		apps.Kinds,
		autoscaling.Kinds,
		batch.Kinds,
		certificates.Kinds,
		coordination.Kinds,
		core.Kinds,
		discovery.Kinds,
		flowcontrol.Kinds,
		networking.Kinds,
		node.Kinds,
		policy.Kinds,
		rbac.Kinds,
		resource.Kinds,
		scheduling.Kinds,
		storage.Kinds,
		storagemigration.Kinds,
	)
	for i := range all {
		qualifyFinalizers(&all[i])
	}
	return all
}
