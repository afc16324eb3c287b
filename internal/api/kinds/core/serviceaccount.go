package core

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/api/kind"
)

// ServiceAccount is an identity for pods.
var ServiceAccount = kind.Kind[*corev1.ServiceAccount]{
	Resource: "serviceaccounts", Namespaced: true, ShortNames: []string{"sa"}, ReturnDeleted: true,

	PrepareCreate: func(_ context.Context, account *corev1.ServiceAccount) { keepSecretNames(account) },
	PrepareUpdate: func(_ context.Context, account, _ *corev1.ServiceAccount) { keepSecretNames(account) },
	Warnings: func(account *corev1.ServiceAccount) []string {
		const key = "kubernetes.io/enforce-mountable-secrets"
		if _, set := account.Annotations[key]; set {
			return []string{"metadata.annotations[" + key + "]: deprecated in v1.32+; prefer separate namespaces to isolate access to mounted secrets"}
		}
		return nil
	},
	Columns: []kind.Column[*corev1.ServiceAccount]{
		kind.NameColumn[*corev1.ServiceAccount](),
		kind.Number("Secrets", func(account *corev1.ServiceAccount) int64 { return int64(len(account.Secrets)) }),
		kind.AgeColumn[*corev1.ServiceAccount](),
	},
}

// keepSecretNames drops all else from the references, which cannot lead out of the account's namespace.
func keepSecretNames(account *corev1.ServiceAccount) {
	for i, secret := range account.Secrets {
		account.Secrets[i] = corev1.ObjectReference{Name: secret.Name}
	}
}
