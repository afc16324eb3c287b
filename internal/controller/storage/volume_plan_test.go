package storage

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yawl-dev/yawl/internal/controller/storage/folders"
)

func TestPlanVolume(t *testing.T) {
	type volume = corev1.PersistentVolume
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data", UID: "1"}}
	elsewhere := &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "other"}}
	released := func(v *volume) { v.Status.Phase = corev1.VolumeReleased }
	removed := func(v *volume) { v.Status.Reason = folders.Removed }
	retained := func(v *volume) { v.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain }
	deleted := func(v *volume) { v.DeletionTimestamp = &metav1.Time{} }
	handMade := func(v *volume) { v.Annotations = nil }
	for name, c := range map[string]struct {
		state volumeState
		edits []func(*volume)
		want  string
	}{
		"in use":                        {state: volumeState{claim: claim}},
		"deleted while in use":          {state: volumeState{claim: claim}, edits: []func(*volume){deleted}},
		"its claim is gone":             {want: "Released"},
		"its claim took another":        {state: volumeState{claim: elsewhere}, want: "Released"},
		"its folder is still there":     {edits: []func(*volume){released}},
		"deleted before its folder":     {edits: []func(*volume){released, deleted}, want: "[yawl.dev/folder]"},
		"its folder is gone":            {edits: []func(*volume){released, removed}, want: "delete"},
		"its node is gone":              {state: volumeState{nodeGone: true}, edits: []func(*volume){released}, want: "delete"},
		"retained":                      {state: volumeState{nodeGone: true}, edits: []func(*volume){released, retained}},
		"retained and deleted":          {edits: []func(*volume){released, retained, deleted}, want: "[]"},
		"made by hand, with no deleter": {edits: []func(*volume){released, handMade}, want: "Failed"},
	} {
		t.Run(name, func(t *testing.T) {
			v := folderVolume(claim, &storagev1.StorageClass{}, &corev1.Node{})
			v.Status.Phase, v.Finalizers = corev1.VolumeBound, append(v.Finalizers, volumeProtection)
			for _, edit := range c.edits {
				edit(v)
			}
			c.state.volume = v
			var got string
			switch step := planVolume(c.state); {
			case step.update != nil:
				got = fmt.Sprint(step.update.Finalizers)
			case step.status != nil:
				got = string(step.status.Status.Phase)
			case step.delete:
				got = "delete"
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
