// Package kinds lists the stored kinds that yawl serves. Each API group has a package below this one.
package kinds

import (
	"slices"

	"github.com/yawl-dev/yawl/internal/api/kind"
	"github.com/yawl-dev/yawl/internal/api/kinds/admissionregistration"
	"github.com/yawl-dev/yawl/internal/api/kinds/coordination"
	"github.com/yawl-dev/yawl/internal/api/kinds/discovery"
	"github.com/yawl-dev/yawl/internal/api/kinds/networking"
	"github.com/yawl-dev/yawl/internal/api/kinds/node"
	"github.com/yawl-dev/yawl/internal/api/kinds/policy"
	"github.com/yawl-dev/yawl/internal/api/kinds/rbac"
	"github.com/yawl-dev/yawl/internal/api/kinds/scheduling"
	"github.com/yawl-dev/yawl/internal/api/kinds/storage"
)

// All returns every kind.
func All() []kind.Any {
	return slices.Concat(
		admissionregistration.Kinds,
		coordination.Kinds,
		discovery.Kinds,
		networking.Kinds,
		node.Kinds,
		policy.Kinds,
		rbac.Kinds,
		scheduling.Kinds,
		storage.Kinds,
	)
}
