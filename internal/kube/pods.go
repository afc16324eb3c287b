package kube

import corev1 "k8s.io/api/core/v1"

// PodsByNode indexes pods by spec.nodeName. Unscheduled pods are under "".
func PodsByNode(pods Cache[*corev1.Pod]) Index[*corev1.Pod] {
	return pods.Index("node", func(pod *corev1.Pod) []string { return []string{pod.Spec.NodeName} })
}

// PodFinished reports whether the pod has succeeded or failed for good.
func PodFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// PodReady reports whether the pod's Ready condition is true.
func PodReady(pod *corev1.Pod) bool {
	c := PodCondition(&pod.Status, corev1.PodReady)
	return c != nil && c.Status == corev1.ConditionTrue
}

// PodCondition points into status at the condition of that type, or is nil.
func PodCondition(status *corev1.PodStatus, conditionType corev1.PodConditionType) *corev1.PodCondition {
	for i := range status.Conditions {
		if status.Conditions[i].Type == conditionType {
			return &status.Conditions[i]
		}
	}
	return nil
}

// SetPodCondition adds or replaces a condition. It keeps the old transition
// time unless the condition's status changed.
func SetPodCondition(status *corev1.PodStatus, condition corev1.PodCondition) {
	old := PodCondition(status, condition.Type)
	if old == nil {
		status.Conditions = append(status.Conditions, condition)
		return
	}
	if old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	*old = condition
}

// IsSidecar reports whether an init container keeps running beside the others.
func IsSidecar(init *corev1.Container) bool {
	return init.RestartPolicy != nil && *init.RestartPolicy == corev1.ContainerRestartPolicyAlways
}
