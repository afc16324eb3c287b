package projectv1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Version is the group and version of these types.
var Version = schema.GroupVersion{Group: "project.openshift.io", Version: "v1"}

const models = "com.github.openshift.api.project.v1."

// Project is a namespace, as it is shown to those who may get it.
type Project struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is that of the namespace.
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// spec is that of the namespace.
	Spec corev1.NamespaceSpec `json:"spec,omitempty"`
	// status is that of the namespace.
	Status corev1.NamespaceStatus `json:"status,omitempty"`
}

// ProjectList is the projects that its caller may get.
type ProjectList struct {
	metav1.TypeMeta `json:",inline"`
	// metadata is that of a list of namespaces.
	metav1.ListMeta `json:"metadata,omitempty"`
	// items are the projects.
	Items []Project `json:"items"`
}

// ProjectRequest asks for a new project, with the requester as its admin.
type ProjectRequest struct {
	metav1.TypeMeta `json:",inline"`
	// metadata names the project. Its other fields are not used.
	metav1.ObjectMeta `json:"metadata,omitempty"`
	// displayName is a name for people to read.
	DisplayName string `json:"displayName,omitempty"`
	// description says what the project is for.
	Description string `json:"description,omitempty"`
}

// OpenAPIModelName names the type's schema.
func (Project) OpenAPIModelName() string { return models + "Project" }

// OpenAPIModelName names the type's schema.
func (ProjectList) OpenAPIModelName() string { return models + "ProjectList" }

// OpenAPIModelName names the type's schema.
func (ProjectRequest) OpenAPIModelName() string { return models + "ProjectRequest" }

// DeepCopyObject implements runtime.Object.
func (p *Project) DeepCopyObject() runtime.Object {
	out := &Project{TypeMeta: p.TypeMeta, Spec: *p.Spec.DeepCopy(), Status: *p.Status.DeepCopy()}
	p.DeepCopyInto(&out.ObjectMeta)
	return out
}

// DeepCopyObject implements runtime.Object.
func (l *ProjectList) DeepCopyObject() runtime.Object {
	list := &ProjectList{TypeMeta: l.TypeMeta, Items: make([]Project, len(l.Items))}
	l.DeepCopyInto(&list.ListMeta)
	for i := range l.Items {
		list.Items[i] = *l.Items[i].DeepCopyObject().(*Project)
	}
	return list
}

// DeepCopyObject implements runtime.Object.
func (r *ProjectRequest) DeepCopyObject() runtime.Object {
	out := *r
	r.DeepCopyInto(&out.ObjectMeta)
	return &out
}
