package podspec

import (
	"cmp"
	"encoding/json"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/yawl-dev/yawl/internal/api/rules"
)

const appArmorPrefix = corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix

// validateAnnotations checks the annotations that have a meaning on a pod. Most predate the fields that replaced them.
func validateAnnotations(at rules.At, annotations map[string]string, spec *corev1.PodSpec) {
	if len(annotations) == 0 {
		return
	}
	names := map[string]bool{}
	for _, c := range containers(spec) {
		names[c.Name] = true
	}
	for _, key := range rules.Keys(annotations) {
		switch value := annotations[key]; {
		case key == corev1.MirrorPodAnnotationKey && spec.NodeName == "":
			at.Key(key).Invalid(value, "must set spec.nodeName if mirror pod annotation is set")
		case key == corev1.PodDeletionCost:
			if cost, err := strconv.ParseInt(value, 10, 32); err != nil || strconv.FormatInt(cost, 10) != value {
				at.Key(key).Invalid(value, "must be a 32bit integer")
			}
		case key == corev1.TolerationsAnnotationKey && value != "":
			var tolerations []corev1.Toleration
			if err := json.Unmarshal([]byte(value), &tolerations); err != nil {
				at.Invalid(key, err.Error())
			}
			rules.Each(at.Child(key), tolerations, rules.Toleration)
		case isSeccompAnnotation(key):
			at.Child(key).Is(value, seccompAnnotation)
		case strings.HasPrefix(key, appArmorPrefix):
			if name := strings.TrimPrefix(key, appArmorPrefix); !names[name] {
				at.Key(key).Invalid(name, "container not found")
			}
			if value != "" && annotatedAppArmor(value) == nil {
				at.Key(key).Invalid(value, "invalid AppArmor profile name")
			}
		}
	}
}

func isSeccompAnnotation(key string) bool {
	return key == "seccomp.security.alpha.kubernetes.io/pod" || strings.HasPrefix(key, "container.seccomp.security.alpha.kubernetes.io/")
}

func seccompAnnotation(value string) []string {
	if path, local := strings.CutPrefix(value, "localhost/"); local {
		return rules.Descending(path)
	}
	return rules.Unless(value == "runtime/default" || value == "docker/default" || value == "unconfined", "must be a valid seccomp profile")
}

// validateAppArmorAgreement refuses a container that has one profile by annotation and another by field.
func validateAppArmorAgreement(at rules.At, annotations map[string]string, spec *corev1.PodSpec) {
	for position, c := range containers(spec) {
		value, annotated := annotations[appArmorPrefix+c.Name]
		profile := cmp.Or(ptr.Deref(c.SecurityContext, corev1.SecurityContext{}).AppArmorProfile,
			ptr.Deref(spec.SecurityContext, corev1.PodSecurityContext{}).AppArmorProfile)
		if !annotated || profile == nil {
			continue
		}
		switch at, other := position.in(at).Child("securityContext", "appArmorProfile"), annotatedAppArmor(value); {
		case other == nil || other.Type != profile.Type:
			at.Child("type").Forbidden("apparmor type in annotation and field must match")
		case !ptr.Equal(other.LocalhostProfile, profile.LocalhostProfile):
			at.Child("localhostProfile").Forbidden("apparmor profile in annotation and field must match")
		}
	}
}

// annotatedAppArmor returns the profile that an annotation stands for, or nil.
func annotatedAppArmor(value string) *corev1.AppArmorProfile {
	if name, local := strings.CutPrefix(value, corev1.DeprecatedAppArmorBetaProfileNamePrefix); local {
		return &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeLocalhost, LocalhostProfile: &name}
	}
	switch value {
	case corev1.DeprecatedAppArmorBetaProfileRuntimeDefault:
		return &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeRuntimeDefault}
	case corev1.DeprecatedAppArmorBetaProfileNameUnconfined:
		return &corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeUnconfined}
	}
	return nil
}

// AdoptAppArmorAnnotations gives a new pod's containers the profiles that
// its annotations ask for, so that the node needs to read only the fields.
func AdoptAppArmorAnnotations(pod *corev1.Pod) {
	if pod.Spec.OS != nil && pod.Spec.OS.Name == corev1.Windows {
		return
	}
	inherited := ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{}).AppArmorProfile
	for _, c := range containers(&pod.Spec) {
		if profile := annotatedAppArmor(pod.Annotations[appArmorPrefix+c.Name]); profile != nil && !equality.Semantic.DeepEqual(profile, inherited) {
			rules.Default(&rules.DefaultPtr(&c.SecurityContext, corev1.SecurityContext{}).AppArmorProfile, profile)
		}
	}
}

// ValidateAnnotations is the part of ValidatePod that a write to a pod's status needs.
func ValidateAnnotations(root rules.At, pod *corev1.Pod) {
	validateAnnotations(root.Child("metadata", "annotations"), pod.Annotations, &pod.Spec)
}

// ValidateAnnotationUpdate refuses a change to the annotations that are as fixed as a pod's spec.
func ValidateAnnotationUpdate(root rules.At, pod, old *corev1.Pod) {
	at := root.Child("metadata", "annotations")
	if maps.Equal(pod.Annotations, old.Annotations) {
		return
	}
	fixed := func(key string) bool {
		return key == corev1.MirrorPodAnnotationKey || strings.HasPrefix(key, appArmorPrefix)
	}
	for key, was := range old.Annotations {
		if value, kept := pod.Annotations[key]; fixed(key) && (!kept || value != was) {
			at.Key(key).Forbidden("may not be removed or updated")
		}
	}
	for key := range pod.Annotations {
		if _, had := old.Annotations[key]; fixed(key) && !had {
			at.Key(key).Forbidden("may not be added")
		}
	}
}
