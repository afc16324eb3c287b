// Package volumespec holds the defaults and validation of storage: claims,
// persistent volumes, and the sources that these share with the volumes of pods.
package volumespec

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/api/rules"
)

// DefaultClaim fills in the spec of a claim or a claim template.
func DefaultClaim(spec *corev1.PersistentVolumeClaimSpec) {
	rules.DefaultPtr(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	rules.RoundResources(spec.Resources.Limits, spec.Resources.Requests)
}

// DefaultVolume fills in the spec of a persistent volume.
func DefaultVolume(spec *corev1.PersistentVolumeSpec) {
	rules.Default(&spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
	rules.DefaultPtr(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	rules.RoundResources(spec.Capacity)
	defaultHostPath(spec.HostPath)
	defaultAzureDisk(spec.AzureDisk)
	if s := spec.ISCSI; s != nil {
		rules.Default(&s.ISCSIInterface, defaultISCSIInterface)
	}
	if s := spec.RBD; s != nil {
		defaultRBD(&s.RBDPool, &s.RadosUser, &s.Keyring)
	}
	if s := spec.ScaleIO; s != nil {
		defaultScaleIO(&s.StorageMode, &s.FSType)
	}
}

// DefaultInline fills in those sources of a pod's volume that a persistent volume can have too.
func DefaultInline(v *corev1.VolumeSource) {
	defaultHostPath(v.HostPath)
	defaultAzureDisk(v.AzureDisk)
	if s := v.ISCSI; s != nil {
		rules.Default(&s.ISCSIInterface, defaultISCSIInterface)
	}
	if s := v.RBD; s != nil {
		defaultRBD(&s.RBDPool, &s.RadosUser, &s.Keyring)
	}
	if s := v.ScaleIO; s != nil {
		defaultScaleIO(&s.StorageMode, &s.FSType)
	}
}

const defaultISCSIInterface = "default"

func defaultHostPath(s *corev1.HostPathVolumeSource) {
	if s != nil {
		rules.DefaultPtr(&s.Type, corev1.HostPathUnset)
	}
}

func defaultAzureDisk(s *corev1.AzureDiskVolumeSource) {
	if s != nil {
		rules.DefaultPtr(&s.CachingMode, corev1.AzureDataDiskCachingReadWrite)
		rules.DefaultPtr(&s.Kind, corev1.AzureSharedBlobDisk)
		rules.DefaultPtr(&s.FSType, "ext4")
		rules.DefaultPtr(&s.ReadOnly, false)
	}
}

func defaultRBD(pool, user, keyring *string) {
	rules.Default(pool, "rbd")
	rules.Default(user, "admin")
	rules.Default(keyring, "/etc/ceph/keyring")
}

func defaultScaleIO(mode, fsType *string) {
	rules.Default(mode, "ThinProvisioned")
	rules.Default(fsType, "xfs")
}
