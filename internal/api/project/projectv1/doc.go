// Package projectv1 has the types of project.openshift.io/v1, as far as their JSON goes.
//
// +k8s:openapi-gen=true
// +k8s:openapi-model-package=com.github.openshift.api.project.v1
package projectv1
