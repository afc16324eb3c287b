package resource_test

import (
	"testing"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/resource"
)

func TestDeviceTaintRule(t *testing.T) {
	o := kindtest.Of(t, resource.DeviceTaintRule, `
spec:
  deviceSelector: {driver: gpu.example.com, pool: rack/a, device: gpu-0}
  taint: {key: hot, effect: NoSchedule, timeAdded: "2020-01-01T00:00:00Z"}
`)
	o.Create(`spec.taint.effect = null`, "spec.taint.effect: Required")
	o.Create(`spec.taint.key = null`, "spec.taint.key: Invalid")
	o.Create(`spec.deviceSelector.pool = rack//a`, "spec.deviceSelector.pool: Invalid")

	o.Update(`spec.taint.key = hotter`).Has(`spec.taint.timeAdded = "2020-01-01T00:00:00Z"`)
	rule := o.Update(`spec.taint.effect = NoExecute`).Stored().(*resourcev1.DeviceTaintRule)
	if added := rule.Spec.Taint.TimeAdded; added.Year() == 2020 {
		t.Errorf("a new effect kept the time %v", added)
	}
}

func TestTolerations(t *testing.T) {
	const at = "spec.devices.requests[0].exactly.tolerations[0]"
	o := kindtest.Of(t, resource.ResourceClaim, `
spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu, tolerations: [{key: hot, value: very}]}}]}}
`)
	o.Has(at + `.operator = Equal`)
	o.Create(at+`.operator = Exists`, at+".value: Invalid")
	o.Create(at+`.effect = Later`, at+".effect: NotSupported")
}
