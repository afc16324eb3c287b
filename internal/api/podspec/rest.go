package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/yawl-dev/yawl/internal/api/rules"
)

// ValidatePod checks a defaulted pod.
func ValidatePod(pod *corev1.Pod) field.ErrorList {
	return rules.Run(func(root rules.At) { ValidateTemplate(root, &corev1.PodTemplateSpec{Spec: pod.Spec}) })
}

// ValidateTemplate checks a defaulted pod template.
func ValidateTemplate(at rules.At, template *corev1.PodTemplateSpec) {
	if len(template.Spec.Containers) == 0 {
		at.Child("spec", "containers").Required("")
	}
}

func ValidateAnnotationUpdate(rules.At, *corev1.Pod, *corev1.Pod) {}
func Warnings(*field.Path, *corev1.PodTemplateSpec) []string      { return nil }
func MergeLabelKeys(*corev1.Pod)                                  {}
func AdoptAppArmorAnnotations(*corev1.Pod)                        {}
