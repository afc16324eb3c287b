package kube

import corev1 "k8s.io/api/core/v1"

// NodeCondition points into the node's status at the condition of that type, or is nil.
func NodeCondition(node *corev1.Node, conditionType corev1.NodeConditionType) *corev1.NodeCondition {
	for i := range node.Status.Conditions {
		if node.Status.Conditions[i].Type == conditionType {
			return &node.Status.Conditions[i]
		}
	}
	return nil
}
