package controller

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"

	v1 "github.com/yawl-dev/yawl/examples/operator/api/v1"
	"github.com/yawl-dev/yawl/examples/operator/internal/tinydb"
)

// A role is what a server does. It is also its argument, and the end of its StatefulSet's name.
type role string

const (
	primary role = "primary"
	replica role = "replica"

	nobody = 65534
)

// managed labels all that the operator makes.
var managed = labels.Set{"app.kubernetes.io/managed-by": name}

func labelsOf(db *v1.Database) labels.Set {
	return labels.Merge(managed, labels.Set{"app.kubernetes.io/instance": db.Name})
}

func (r role) labels(db *v1.Database) labels.Set {
	return labels.Merge(labelsOf(db), labels.Set{"app.kubernetes.io/component": string(r)})
}

func (r role) setName(db *v1.Database) string { return db.Name + "-" + string(r) }

func (r role) size(db *v1.Database) int32 {
	if r == primary {
		return 1
	}
	return db.Spec.Replicas
}

// owner has the garbage collector delete an object with its Database, so the operator needs no finalizer.
func owner(db *v1.Database) *metaac.OwnerReferenceApplyConfiguration {
	return metaac.OwnerReference().WithAPIVersion(v1.GroupVersion.String()).WithKind("Database").
		WithName(db.Name).WithUID(db.UID).WithController(true)
}

func secret(db *v1.Database) *corev1.Secret {
	ref := metav1.OwnerReference{APIVersion: v1.GroupVersion.String(), Kind: "Database", Name: db.Name, UID: db.UID, Controller: new(true)}
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: db.Name, Namespace: db.Namespace, Labels: labelsOf(db), OwnerReferences: []metav1.OwnerReference{ref}},
		Immutable:  new(true),
		Data:       map[string][]byte{tinydb.PasswordKey: []byte(rand.Text())},
	}
}

func config(db *v1.Database) string {
	text, _ := json.Marshal(tinydb.Config{ // a string and a number always encode
		Primary:       fmt.Sprintf("http://%s-0.%s:%d", primary.setName(db), db.Name, tinydb.Port),
		MaxValueBytes: db.Spec.MaxValueBytes,
	})
	return string(text)
}

func configMap(db *v1.Database) *coreac.ConfigMapApplyConfiguration {
	return coreac.ConfigMap(db.Name, db.Namespace).WithLabels(labelsOf(db)).WithOwnerReferences(owner(db)).
		WithData(map[string]string{tinydb.ConfigFile: config(db)})
}

// service gives each server a name in the cluster's DNS.
func service(db *v1.Database) *coreac.ServiceApplyConfiguration {
	return coreac.Service(db.Name, db.Namespace).WithLabels(labelsOf(db)).WithOwnerReferences(owner(db)).
		WithSpec(coreac.ServiceSpec().WithClusterIP(corev1.ClusterIPNone).WithSelector(labelsOf(db)).
			WithPorts(coreac.ServicePort().WithName("http").WithPort(tinydb.Port)))
}

// statefulSet makes the servers of one role. secretUID is that of the Secret with the password.
func statefulSet(db *v1.Database, r role, image, secretUID string) *appsac.StatefulSetApplyConfiguration {
	claim := coreac.PersistentVolumeClaimSpec().WithAccessModes(corev1.ReadWriteOnce).
		WithResources(coreac.VolumeResourceRequirements().WithRequests(corev1.ResourceList{corev1.ResourceStorage: db.Spec.Storage.Size}))
	if class := db.Spec.Storage.ClassName; class != "" {
		claim.WithStorageClassName(class)
	}
	// Servers read their files once, so a change to those has to change the template.
	files := map[string]string{v1.GroupVersion.Group + "/files": fmt.Sprintf("%.8x", sha256.Sum256([]byte(config(db)+secretUID)))}

	return appsac.StatefulSet(r.setName(db), db.Namespace).WithLabels(r.labels(db)).WithOwnerReferences(owner(db)).
		WithSpec(appsac.StatefulSetSpec().
			WithReplicas(r.size(db)).
			WithServiceName(db.Name).
			WithPodManagementPolicy(appsv1.ParallelPodManagement).
			WithSelector(metaac.LabelSelector().WithMatchLabels(r.labels(db))).
			WithTemplate(coreac.PodTemplateSpec().WithLabels(r.labels(db)).WithAnnotations(files).WithSpec(pod(db, r, image))).
			WithVolumeClaimTemplates(new(coreac.PersistentVolumeClaimApplyConfiguration).WithName("data").WithSpec(claim)).
			WithPersistentVolumeClaimRetentionPolicy(appsac.StatefulSetPersistentVolumeClaimRetentionPolicy().
				WithWhenDeleted(appsv1.DeletePersistentVolumeClaimRetentionPolicyType).
				WithWhenScaled(appsv1.DeletePersistentVolumeClaimRetentionPolicyType)))
}

// pod meets the restricted Pod Security Standard.
func pod(db *v1.Database, r role, image string) *coreac.PodSpecApplyConfiguration {
	server := coreac.Container().WithName("tinydb").WithImage(image).WithArgs(string(r)).
		WithReadinessProbe(coreac.Probe().WithPeriodSeconds(2).WithHTTPGet(coreac.HTTPGetAction().WithPath("/healthz").WithPort(intstr.FromInt32(tinydb.Port)))).
		WithSecurityContext(coreac.SecurityContext().WithAllowPrivilegeEscalation(false).WithReadOnlyRootFilesystem(true).WithCapabilities(coreac.Capabilities().WithDrop("ALL"))).
		WithVolumeMounts(
			coreac.VolumeMount().WithName("data").WithMountPath(tinydb.DataDir),
			coreac.VolumeMount().WithName("config").WithMountPath(tinydb.ConfigDir),
			coreac.VolumeMount().WithName("secret").WithMountPath(tinydb.SecretDir),
		)
	return coreac.PodSpec().WithContainers(server).WithAutomountServiceAccountToken(false).
		WithSecurityContext(coreac.PodSecurityContext().WithRunAsNonRoot(true).WithRunAsUser(nobody).WithFSGroup(nobody).
			WithSeccompProfile(coreac.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault))).
		WithVolumes(
			coreac.Volume().WithName("config").WithConfigMap(coreac.ConfigMapVolumeSource().WithName(db.Name)),
			coreac.Volume().WithName("secret").WithSecret(coreac.SecretVolumeSource().WithSecretName(db.Name)),
		)
}
