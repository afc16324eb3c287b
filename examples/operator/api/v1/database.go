// Package v1 is the operator's API. Its schema is in deploy/crd.yaml.
package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is where the API serves Databases.
var GroupVersion = schema.GroupVersion{Group: "tinydb.yawl.dev", Version: "v1"}

// AddToScheme registers the types of this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Database{}, &DatabaseList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Ready is the condition that every server of a Database runs as its spec says.
const Ready = "Ready"

// A Database is one primary server, which takes writes, and replicas that follow it.
type Database struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   DatabaseSpec   `json:"spec"`
	Status DatabaseStatus `json:"status,omitzero"`
}

// DatabaseSpec is what a user asks for.
type DatabaseSpec struct {
	// Replicas is the number of servers besides the primary.
	Replicas int32 `json:"replicas"`
	// MaxValueBytes is the size of the largest value that the primary accepts.
	MaxValueBytes int64   `json:"maxValueBytes,omitempty"`
	Storage       Storage `json:"storage"`
}

// Storage is the volume that each server gets. It cannot be changed.
type Storage struct {
	Size resource.Quantity `json:"size"`
	// ClassName is empty for the cluster's default class.
	ClassName string `json:"className,omitempty"`
}

// DatabaseStatus is what the operator last saw.
type DatabaseStatus struct {
	// Replicas is the number of replicas that are ready.
	Replicas int32 `json:"replicas"`
	// Selector finds the pods of the replicas, for an autoscaler.
	Selector   string             `json:"selector,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// DatabaseList is a list of Databases.
type DatabaseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Database `json:"items"`
}
