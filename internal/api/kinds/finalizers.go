package kinds

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/yawl-dev/yawl/internal/api/kind"
	"github.com/yawl-dev/yawl/internal/api/rules"
)

// qualifyFinalizers makes a kind refuse a finalizer without a domain, if upstream does.
func qualifyFinalizers(k *kind.Any) {
	switch k.Resource {
	case "events", "leases", "poddisruptionbudgets", "runtimeclasses",
		"mutatingwebhookconfigurations", "mutatingadmissionpolicies", "mutatingadmissionpolicybindings",
		"validatingwebhookconfigurations", "validatingadmissionpolicies", "validatingadmissionpolicybindings":
		return
	}
	validate := k.Validate
	k.Validate = func(obj kind.Object) field.ErrorList {
		return rules.Run(func(root rules.At) {
			rules.EachIs(root.Child("metadata", "finalizers"), obj.GetFinalizers(), rules.Finalizer)
			root.Add(validate(obj))
		})
	}
}
