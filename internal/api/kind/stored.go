package kind

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OnlyStored is the Warnings of a kind on which nothing in yawl acts. consequence says what the user will miss.
func OnlyStored[T Object](consequence string) func(T) []string {
	return func(T) []string { return []string{"yawl stores this object but does not act on it: " + consequence} }
}

// KeepMetadata is the Prepare of a status subresource through which labels, annotations, owners and finalizers cannot change.
func KeepMetadata[T Object](_ context.Context, obj, old T) { metav1.ResetObjectMetaForStatus(obj, old) }
