// Package admissionregistration declares the kinds of admissionregistration.k8s.io.
package admissionregistration

import (
	"github.com/yawl-dev/yawl/internal/api/kind"
)

// Kinds are the kinds of this group.
var Kinds = []kind.Any{
	ValidatingWebhookConfiguration.Any(), MutatingWebhookConfiguration.Any(),
	ValidatingAdmissionPolicy.Any(), ValidatingAdmissionPolicyBinding.Any(),
	MutatingAdmissionPolicy.Any(), MutatingAdmissionPolicyBinding.Any(),
}

var categories = []string{"api-extensions"}
