// Package networking declares the kinds of networking.k8s.io.
package networking

import (
	"github.com/yawl-dev/yawl/internal/api/kind"
)

// Kinds are the kinds of this group.
var Kinds = []kind.Any{NetworkPolicy.Any(), Ingress.Any(), IngressClass.Any(), IPAddress.Any(), ServiceCIDR.Any()}
