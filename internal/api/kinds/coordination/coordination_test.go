package coordination_test

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/coordination"
)

func TestLease(t *testing.T) {
	o := kindtest.Of(t, coordination.Lease, `
spec: {holderIdentity: a, leaseDurationSeconds: 15, leaseTransitions: 1, strategy: OldestEmulationVersion, preferredHolder: b}
`)
	o.Row("a")

	o.Create(`spec.leaseDurationSeconds = -1`, "spec.leaseDurationSeconds: Invalid")
	o.Create(`spec.leaseTransitions = -1`, "spec.leaseTransitions: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

}
