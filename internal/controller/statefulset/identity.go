package statefulset

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yawl-dev/yawl/internal/controller/workload"
)

// A revision is a template, and the name that its pods are labelled with.
type revision struct {
	name     string
	template *corev1.PodTemplateSpec
}

func revisionOf(pod *corev1.Pod) string { return pod.Labels[appsv1.StatefulSetRevisionLabel] }

func podName(set *appsv1.StatefulSet, ordinal int) string {
	return set.Name + "-" + strconv.Itoa(ordinal)
}

// ordinalOf reports false for a pod that is not named as one of set's.
func ordinalOf(set *appsv1.StatefulSet, pod *corev1.Pod) (int, bool) {
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
	return ordinal, err == nil && ordinal >= 0 && pod.Name == podName(set, ordinal)
}

// ordinals returns the range that set asks for, without its end.
func ordinals(set *appsv1.StatefulSet) (first, end int) {
	if set.Spec.Ordinals != nil {
		first = int(set.Spec.Ordinals.Start)
	}
	return first, first + int(*set.Spec.Replicas)
}

func newPod(set *appsv1.StatefulSet, ordinal int, from revision) *corev1.Pod {
	pod := workload.NewPod(set, from.template)
	pod.Name = podName(set, ordinal)
	pod.OwnerReferences = []metav1.OwnerReference{setReference(set)}
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, set.Spec.ServiceName
	label(pod, ordinal)
	pod.Labels[appsv1.StatefulSetRevisionLabel] = from.name

	var claimed []corev1.Volume
	for i := range set.Spec.VolumeClaimTemplates {
		template := &set.Spec.VolumeClaimTemplates[i]
		source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claimName(template, pod)}
		claimed = append(claimed, corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == template.Name })
	}
	pod.Spec.Volumes = append(claimed, pod.Spec.Volumes...)
	return pod
}

func label(pod *corev1.Pod, ordinal int) {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.StatefulSetPodNameLabel, pod.Name)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.PodIndexLabel, strconv.Itoa(ordinal))
}

func labelled(pod *corev1.Pod, ordinal int) bool {
	return pod.Labels[appsv1.StatefulSetPodNameLabel] == pod.Name && pod.Labels[appsv1.PodIndexLabel] == strconv.Itoa(ordinal)
}

func setReference(set *appsv1.StatefulSet) metav1.OwnerReference {
	return *metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))
}
