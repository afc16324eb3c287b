package resource

import (
	"context"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yawl-dev/yawl/internal/api/kind"
	"github.com/yawl-dev/yawl/internal/api/rules"
)

type taintRule = *resourcev1.DeviceTaintRule

// DeviceTaintRule taints the devices that it selects.
var DeviceTaintRule = kind.Kind[taintRule]{
	Resource: "devicetaintrules", ReturnDeleted: true,
	Default: func(r taintRule) { defaultTaint(&r.Spec.Taint) },
	// Tolerations count from the time at which the effect began.
	PrepareUpdate: func(_ context.Context, r, old taintRule) {
		if t, was := &r.Spec.Taint, &old.Spec.Taint; t.Effect != was.Effect && t.TimeAdded.Equal(was.TimeAdded) {
			t.TimeAdded = nil
			defaultTaint(t)
		}
	},
	Validate: rules.Of(func(root rules.At, r taintRule) {
		taint(root.Child("spec", "taint"), &r.Spec.Taint)
		if s := r.Spec.DeviceSelector; s != nil {
			at := root.Child("spec", "deviceSelector")
			rules.IfSet(at.Child("driver"), s.Driver, func(at rules.At, name *string) { at.DriverName(*name) })
			rules.IfSet(at.Child("pool"), s.Pool, func(at rules.At, name *string) { poolName(at, *name) })
			rules.IsIfSet(at.Child("device"), s.Device, rules.DNSLabel)
		}
	}),
	Warnings:   kind.OnlyStored[taintRule](noDevices),
	Generation: kind.SpecChanged[taintRule],
	Status: &kind.Status[taintRule]{
		Prepare: kind.KeepMetadata[taintRule],
		Validate: rules.OfUpdate(func(root rules.At, r, _ taintRule) {
			at := root.Child("status", "conditions")
			at.MaxItems(len(r.Status.Conditions), resourcev1.DeviceTaintRuleStatusMaxConditions)
			at.Conditions(r.Status.Conditions)
		}),
	},
	Columns: []kind.Column[taintRule]{
		kind.NameColumn[taintRule](),
		kind.Text("Key", func(r taintRule) string { return r.Spec.Taint.Key }),
		kind.Text("Value", func(r taintRule) string { return r.Spec.Taint.Value }),
		kind.Text("Effect", func(r taintRule) string { return string(r.Spec.Taint.Effect) }),
		kind.Text("TimeAdded", func(r taintRule) string { return kind.Since(r.Spec.Taint.TimeAdded.Time) }),
		kind.AgeColumn[taintRule](),
	},
}

var effects = []resourcev1.DeviceTaintEffect{
	resourcev1.DeviceTaintEffectNoExecute, resourcev1.DeviceTaintEffectNoSchedule, resourcev1.DeviceTaintEffectNone,
}

func defaultTaint(t *resourcev1.DeviceTaint) {
	rules.DefaultPtr(&t.TimeAdded, metav1.Now().Rfc3339Copy())
}

func taint(at rules.At, t *resourcev1.DeviceTaint) {
	at.Child("key").Is(t.Key, rules.LabelKey)
	at.Child("value").Is(t.Value, rules.LabelValue)
	rules.NeedOneOf(at.Child("effect"), t.Effect, effects...)
}

func toleration(at rules.At, t *resourcev1.DeviceToleration) {
	at.Child("key").May(t.Key, rules.LabelKey)
	at.Child("value").Is(t.Value, rules.LabelValue)
	rules.OneOf(at.Child("operator"), t.Operator, resourcev1.DeviceTolerationOpEqual, resourcev1.DeviceTolerationOpExists)
	if t.Operator == resourcev1.DeviceTolerationOpExists && t.Value != "" {
		at.Child("value").Invalid(t.Value, "must be empty for operator `Exists`")
	}
	if t.Effect != "" {
		rules.OneOf(at.Child("effect"), t.Effect, effects...)
	}
}
