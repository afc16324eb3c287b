package volumespec

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/yawl-dev/yawl/internal/api/rules"
)

func ValidateClaim(rules.At, *corev1.PersistentVolumeClaimSpec)             {}
func ValidateVolume(rules.At, *corev1.PersistentVolumeSpec, bool)           {}
func VolumeWarnings(*corev1.PersistentVolume) []string                      { return nil }
func ClassWarnings(metav1.Object) []string                                  { return nil }
func ClaimWarnings(*field.Path, *corev1.PersistentVolumeClaimSpec) []string { return nil }
