package storage_test

import (
	"testing"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/storage"
)

func TestStorageClass(t *testing.T) {
	o := kindtest.Of(t, storage.StorageClass, `
provisioner: example.com/disk
parameters: {a: b}
reclaimPolicy: Retain
mountOptions: [ro]
allowVolumeExpansion: true
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a, b]}]}]
`)
	o.Row("example.com/disk | Retain | WaitForFirstConsumer | true")
	o.Create(`reclaimPolicy = null`).Has(`reclaimPolicy = Delete`)
	o.Create(`volumeBindingMode = null`).Has(`volumeBindingMode = Immediate`)

	o.Create(`provisioner = null`, "provisioner: Required")
	o.Create(`provisioner = Bad Value!`, "provisioner: Invalid")
	o.Create(`reclaimPolicy = Bad Value!`, "reclaimPolicy: NotSupported")
	o.Create(`volumeBindingMode = ""`, "volumeBindingMode: NotSupported")
	o.Create(`allowedTopologies[1] = {matchLabelExpressions: [{key: zone, values: [a, b]}]}`, "allowedTopologies[1].matchLabelExpressions: Duplicate")
	o.Create(`allowedTopologies[0].matchLabelExpressions[1] = {key: zone, values: [a, b]}`, "allowedTopologies[0].matchLabelExpressions[1].key: Duplicate")
	o.Create(`allowedTopologies[0].matchLabelExpressions[0].key = ""`, "allowedTopologies[0].matchLabelExpressions[0].key: Invalid")
	o.Create(`allowedTopologies[0].matchLabelExpressions[0].values = null`, "allowedTopologies[0].matchLabelExpressions[0].values: Required")
	o.Create(`allowedTopologies[0].matchLabelExpressions[0].values[2] = a`, "allowedTopologies[0].matchLabelExpressions[0].values[2]: Duplicate")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Update(`volumeBindingMode = null`, "volumeBindingMode: Invalid")

	o.Update(`provisioner = other`, "provisioner: Invalid")
	o.Update(`parameters.a = c`, "parameters: Invalid")
	o.Update(`reclaimPolicy = Delete`, "reclaimPolicy: Invalid")
	o.Update(`allowVolumeExpansion = false; mountOptions = [rw]`)
	o.Create(`allowedTopologies[1] = {}`, "allowedTopologies[1].matchLabelExpressions: Duplicate")

}

func TestVolumeAttributesClass(t *testing.T) {
	o := kindtest.Of(t, storage.VolumeAttributesClass, `
driverName: disk.example.com
parameters: {iops: "500"}
`)
	o.Row("disk.example.com")

	o.Create(`driverName = null`, "driverName: Required")
	o.Create(`driverName = Bad Value!`, "driverName: Invalid")
	o.Create(`parameters = null`, "parameters: Required")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Update(`driverName = other`, "driverName: Forbidden")
	o.Update(`parameters.iops = ""`, "parameters: Forbidden")

}

func TestVolumeAttachment(t *testing.T) {
	o := kindtest.Of(t, storage.VolumeAttachment, `
spec: {attacher: disk.example.com, nodeName: node-1, source: {persistentVolumeName: data}}
`)
	const status = `status =
  attached: true
  attachmentMetadata: {a: b}
  attachError: {message: busy, errorCode: 5}
  detachError: {message: busy}`
	o.Row("disk.example.com | data | node-1 | false")

	o.Create(`spec.attacher = null`, "spec.attacher: Invalid", "spec.attacher: Required")
	o.Create(`spec.attacher = Bad Value!`, "spec.attacher: Invalid")
	o.Create(`spec.attacher = `+kindtest.Long, "spec.attacher: Invalid", "spec.attacher: TooLong")
	o.Create(`spec.nodeName = ""`, "spec.nodeName: Invalid")
	o.Create(`spec.source = null`, "spec.source: Required")
	o.Create(`spec.source.persistentVolumeName = ""`, "spec.source.persistentVolumeName: Invalid", "spec.source.persistentVolumeName: Required")
	o.Create(`spec.source.persistentVolumeName = Bad Value!`, "spec.source.persistentVolumeName: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Update(`spec.attacher = other`, "spec: Invalid")
	written := o.Status(status)
	written.Row("disk.example.com | data | node-1 | true")

}

func TestVolumeAttachmentInline(t *testing.T) {
	o := kindtest.Of(t, storage.VolumeAttachment, `
spec:
  attacher: disk.example.com
  nodeName: node-1
  source: {inlineVolumeSpec: {accessModes: [ReadWriteOnce], csi: {driver: disk.example.com, volumeHandle: a}}}
`)
	o.Row("disk.example.com |  | node-1 | false")

	o.Create(`spec.source.inlineVolumeSpec.accessModes = null`, "spec.source.inlineVolumeSpec.accessModes: Required")
	o.Create(`spec.source.inlineVolumeSpec.accessModes[1] = '*'`, "spec.source.inlineVolumeSpec.accessModes: NotSupported")
	o.Create(`spec.source.inlineVolumeSpec.csi = null`, "spec.source.inlineVolumeSpec.csi: Required", "spec.source.inlineVolumeSpec: Required")
	o.Create(`spec.source.inlineVolumeSpec.csi.driver = null`, "spec.source.inlineVolumeSpec.csi.driver: Invalid", "spec.source.inlineVolumeSpec.csi.driver: Required")
	o.Create(`spec.source.inlineVolumeSpec.csi.driver = Bad Value!`, "spec.source.inlineVolumeSpec.csi.driver: Invalid")
	o.Create(`spec.source.inlineVolumeSpec.csi.driver = `+kindtest.Long,
		"spec.source.inlineVolumeSpec.csi.driver: Invalid",
		"spec.source.inlineVolumeSpec.csi.driver: TooLong")
	o.Create(`spec.source.inlineVolumeSpec.csi.volumeHandle = null`, "spec.source.inlineVolumeSpec.csi.volumeHandle: Required")

}

func TestCSIDriver(t *testing.T) {
	o := kindtest.Of(t, storage.CSIDriver, `
spec:
  attachRequired: true
  podInfoOnMount: true
  volumeLifecycleModes: [Ephemeral]
  storageCapacity: true
  fsGroupPolicy: File
  tokenRequests: [{audience: vault, expirationSeconds: 600}]
  requiresRepublish: true
  seLinuxMount: true
  nodeAllocatableUpdatePeriodSeconds: 10
`)
	o.Row("true | true | true | vault | true | Ephemeral")
	o.Create(`spec.attachRequired = null`).Has(`spec.attachRequired = true`)
	o.Create(`spec.podInfoOnMount = null`).Has(`spec.podInfoOnMount = false`)
	o.Create(`spec.volumeLifecycleModes = null`).Has(`spec.volumeLifecycleModes = [Persistent]`)
	o.Create(`spec.storageCapacity = null`).Has(`spec.storageCapacity = false`)
	o.Create(`spec.fsGroupPolicy = null`).Has(`spec.fsGroupPolicy = ReadWriteOnceWithFSType`)
	o.Create(`spec.requiresRepublish = null`).Has(`spec.requiresRepublish = false`)
	o.Create(`spec.seLinuxMount = null`).Has(`spec.seLinuxMount = false`)

	o.Create(`spec.volumeLifecycleModes[1] = '*'`, "spec.volumeLifecycleModes: NotSupported")
	o.Create(`spec.fsGroupPolicy = ""`, "spec.fsGroupPolicy: NotSupported")
	o.Create(`spec.tokenRequests[1] = {audience: vault, expirationSeconds: 600}`, "spec.tokenRequests[1].audience: Duplicate")
	o.Create(`spec.tokenRequests[0].expirationSeconds = -1`, "spec.tokenRequests[0].expirationSeconds: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Update(`spec.attachRequired = false`, "spec.attachedRequired: Invalid")
	o.Update(`spec.volumeLifecycleModes[1] = Ephemeral`, "spec.volumeLifecycleModes: Invalid")

}

func TestCSINode(t *testing.T) {
	o := kindtest.Of(t, storage.CSINode, `
spec:
  drivers: [{name: disk.example.com, nodeID: i-1, topologyKeys: [example.com/zone], allocatable: {count: 4}}]
`)
	o.Row("1")

	o.Create(`spec.drivers[1] = {name: disk.example.com, nodeID: i-1, topologyKeys: [example.com/zone], allocatable: {count: 4}}`, "spec.drivers[1].name: Duplicate")
	o.Create(`spec.drivers[0].name = null`, "spec.drivers[0].name: Invalid", "spec.drivers[0].name: Required")
	o.Create(`spec.drivers[0].name = Bad Value!`, "spec.drivers[0].name: Invalid")
	o.Create(`spec.drivers[0].name = `+kindtest.Long, "spec.drivers[0].name: Invalid", "spec.drivers[0].name: TooLong")
	o.Create(`spec.drivers[0].nodeID = null`, "spec.drivers[0].nodeID: Required")
	o.Create(`spec.drivers[0].nodeID = `+kindtest.Long, "spec.drivers[0].nodeID: Invalid")
	o.Create(`spec.drivers[0].topologyKeys[1] = example.com/zone`, "spec.drivers[0]: Duplicate")
	o.Create(`spec.drivers[0].topologyKeys[1] = '*'`, "spec.drivers[0]: Invalid")
	o.Create(`spec.drivers[0].topologyKeys[0] = ""`, "spec.drivers[0]: Invalid", "spec.drivers[0]: Required")
	o.Create(`spec.drivers[0].allocatable.count = -1`, "spec.drivers[0].allocatable.count: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Update(`spec.drivers[0].nodeID = Bad Value!`, "spec.drivers: Invalid")

}

func TestCSIStorageCapacity(t *testing.T) {
	o := kindtest.Of(t, storage.CSIStorageCapacity, `
storageClassName: fast
nodeTopology: {matchLabels: {a: b}}
capacity: 1Gi
maximumVolumeSize: 1Gi
`)

	o.Create(`storageClassName = ""`, "storageClassName: Invalid")
	o.Create(`nodeTopology.matchLabels.a = Bad Value!`, "nodeTopology.matchLabels: Invalid")
	o.Create(`capacity = '-1'`, "capacity: Invalid")
	o.Create(`metadata.name = A_b`, "metadata.name: Invalid")

	o.Update(`storageClassName = other`, "storageClassName: Invalid")
	o.Update(`nodeTopology.matchLabels.a = ""`, "nodeTopology: Invalid")

}
