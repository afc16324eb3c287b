package storagemigration_test

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/storagemigration"
)

func TestStorageVersionMigration(t *testing.T) {
	o := kindtest.Of(t, storagemigration.StorageVersionMigration, `spec: {resource: {group: apps, resource: deployments}}`)
	o.Row("deployments.apps").Warns("does not act on it")
	o.Create(`spec.resource.resource = null`, "spec.resource.resource: Required")
	o.Update(`spec.resource.group = batch`, "spec: Invalid")

	const is = `status: "True", reason: Done, lastTransitionTime: "2026-01-01T00:00:00Z"`
	done := o.Status(`status = {resourceVersion: "5", conditions: [{type: Succeeded, ` + is + `}]}`)
	done.Status(`status.resourceVersion = "6"`, "status.resourceVersion: Invalid")
	done.Status(`status.conditions = null`, "status.conditions: Invalid")
	done.Status(`status.conditions[1] = {type: Failed, `+is+`}`, "status.conditions: Invalid")
}
