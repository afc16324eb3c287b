package resource

import (
	"fmt"
	"slices"

	semver "github.com/blang/semver/v4"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/yawl-dev/yawl/internal/api/kind"
	"github.com/yawl-dev/yawl/internal/api/rules"
)

type slice = *resourcev1.ResourceSlice

// ResourceSlice is a share of the devices that a driver offers.
var ResourceSlice = kind.Kind[slice]{
	Resource: "resourceslices", ReturnDeleted: true,
	Default: func(s slice) {
		for _, d := range s.Spec.Devices {
			for i := range d.Taints {
				defaultTaint(&d.Taints[i])
			}
		}
	},
	Validate: rules.Of(validateSlice),
	ValidateUpdate: rules.OfUpdate(func(root rules.At, s, old slice) {
		root.Child("spec", "driver").Immutable(s.Spec.Driver, old.Spec.Driver)
		root.Child("spec", "pool", "name").Immutable(s.Spec.Pool.Name, old.Spec.Pool.Name)
		root.Child("spec", "nodeName").Immutable(s.Spec.NodeName, old.Spec.NodeName)
	}),
	Warnings:   kind.OnlyStored[slice](noDevices),
	Generation: kind.SpecChanged[slice],
	Fields: map[string]func(slice) string{
		resourcev1.ResourceSliceSelectorNodeName: nodeOf,
		resourcev1.ResourceSliceSelectorDriver:   driverOf,
		resourcev1.ResourceSliceSelectorPoolName: poolOf,
	},
	Columns: []kind.Column[slice]{
		kind.NameColumn[slice](), kind.Text("Node", nodeOf), kind.Text("Driver", driverOf), kind.Text("Pool", poolOf), kind.AgeColumn[slice](),
	},
}

func nodeOf(s slice) string   { return ptr.Deref(s.Spec.NodeName, "") }
func driverOf(s slice) string { return s.Spec.Driver }
func poolOf(s slice) string   { return s.Spec.Pool.Name }

func validateSlice(root rules.At, s slice) {
	at, spec := root.Child("spec"), &s.Spec
	at.Child("driver").DriverName(spec.Driver)
	poolName(at.Child("pool", "name"), spec.Pool.Name)
	rules.NonNegative(at.Child("pool", "generation"), spec.Pool.Generation)
	rules.Positive(at.Child("pool", "resourceSliceCount"), spec.Pool.ResourceSliceCount)

	perDevice := unsetOrTrue(at.Child("perDeviceNodeSelection"), spec.PerDeviceNodeSelection)
	exactlyOne(at, reach(at, spec.NodeName, spec.NodeSelector, spec.AllNodes)+rules.Count(perDevice),
		"`nodeName`, `nodeSelector`, `allNodes` and `perDeviceNodeSelection`")

	if len(spec.Devices) > 0 && len(spec.SharedCounters) > 0 {
		at.Invalid("", "only one of `sharedCounters` or `devices` is allowed")
	}
	keyed(at.Child("sharedCounters"), spec.SharedCounters, resourcev1.ResourceSliceMaxCounterSets,
		"name", func(c *resourcev1.CounterSet) string { return c.Name },
		func(at rules.At, c *resourcev1.CounterSet) { counters(at, "name", c.Name, c.Counters) })

	limit := resourcev1.ResourceSliceMaxDevices
	if slices.ContainsFunc(spec.Devices, func(d resourcev1.Device) bool { return len(d.Taints)+len(d.ConsumesCounters) > 0 }) {
		limit = resourcev1.ResourceSliceMaxDevicesWithAdvancedFeatures
	}
	keyed(at.Child("devices"), spec.Devices, limit, "name", func(d *resourcev1.Device) string { return d.Name }, func(at rules.At, d *resourcev1.Device) {
		device(at, d)
		if ways := reach(at, d.NodeName, d.NodeSelector, d.AllNodes); perDevice {
			exactlyOne(at, ways, "`nodeName`, `nodeSelector` and `allNodes`")
		} else if ways > 0 {
			at.Invalid(d.Name, "may select nodes only if `perDeviceNodeSelection` is true")
		}
	})
}

// reach checks the ways to say which nodes can use a device, and returns how many are used.
func reach(at rules.At, name *string, selector *corev1.NodeSelector, all *bool) int {
	rules.IsIfSet(at.Child("nodeName"), name, rules.DNSSubdomain)
	rules.IfSet(at.Child("nodeSelector"), selector, rules.NodeSelector)
	if selector != nil && len(selector.NodeSelectorTerms) != 1 {
		at.Child("nodeSelector", "nodeSelectorTerms").Invalid(selector.NodeSelectorTerms, "must have exactly one node selector term")
	}
	return rules.Count(ptr.Deref(name, "") != "", selector != nil, unsetOrTrue(at.Child("allNodes"), all))
}

// unsetOrTrue checks a flag that is a member of a union, and reports whether it is true.
func unsetOrTrue(at rules.At, flag *bool) bool {
	if flag != nil && !*flag {
		at.Invalid(false, "must be either unset or set to true")
	}
	return ptr.Deref(flag, false)
}

func exactlyOne(at rules.At, set int, fields string) {
	if set == 0 {
		at.Required("exactly one of " + fields + " is required")
	} else if set > 1 {
		at.Invalid(set, "exactly one of "+fields+" is required, but several are set")
	}
}

func device(at rules.At, d *resourcev1.Device) {
	at.Child("name").Is(d.Name, rules.DNSLabel)
	if n := len(d.Attributes) + len(d.Capacity); n > resourcev1.ResourceSliceMaxAttributesAndCapacitiesPerDevice {
		at.Invalid(n, fmt.Sprintf("the total number of attributes and capacities must not exceed %d", resourcev1.ResourceSliceMaxAttributesAndCapacitiesPerDevice))
		return
	}
	for _, name := range rules.Keys(d.Attributes) {
		at := at.Child("attributes").Key(string(name))
		qualifiedName(at, string(name))
		attribute(at, d.Attributes[name])
	}
	for _, name := range rules.Keys(d.Capacity) {
		qualifiedName(at.Child("capacity").Key(string(name)), string(name))
	}
	list(at.Child("taints"), d.Taints, resourcev1.DeviceTaintsMaxLength, taint)
	keyed(at.Child("consumesCounters"), d.ConsumesCounters, resourcev1.ResourceSliceMaxDeviceCounterConsumptionsPerDevice,
		"counterSet", func(c *resourcev1.DeviceCounterConsumption) string { return c.CounterSet },
		func(at rules.At, c *resourcev1.DeviceCounterConsumption) {
			counters(at, "counterSet", c.CounterSet, c.Counters)
		})

	conditionType := func(at rules.At, t *string) { at.Is(*t, rules.LabelKey) }
	keyed(at.Child("bindingConditions"), d.BindingConditions, resourcev1.BindingConditionsMaxSize, "", itself, conditionType)
	keyed(at.Child("bindingFailureConditions"), d.BindingFailureConditions, resourcev1.BindingFailureConditionsMaxSize, "", itself, conditionType)
}

func attribute(at rules.At, a resourcev1.DeviceAttribute) {
	exactlyOne(at, rules.Count(a.IntValue != nil, a.BoolValue != nil, a.StringValue != nil, a.VersionValue != nil), "`int`, `bool`, `string` and `version`")
	at.Child("string").MaxBytes(len(ptr.Deref(a.StringValue, "")), resourcev1.DeviceAttributeMaxValueLength)
	if v := a.VersionValue; v != nil {
		at.Child("version").MaxBytes(len(*v), resourcev1.DeviceAttributeMaxValueLength)
		if _, err := semver.Parse(*v); err != nil {
			at.Child("version").Invalid(*v, "must be a semantic version: "+err.Error())
		}
	}
}

// counters checks some counters, and the field that names their set.
func counters(at rules.At, field, set string, values map[string]resourcev1.Counter) {
	at.Child(field).Need(set, rules.DNSLabel)
	if at = at.Child("counters"); len(values) == 0 {
		at.Required("")
	} else if at.MaxItems(len(values), resourcev1.ResourceSliceMaxCountersPerCounterSet) {
		for _, name := range rules.Keys(values) {
			at.Is(name, rules.DNSLabel)
		}
	}
}
