//go:build linux

package node

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yawl-dev/yawl/internal/node/eviction"
	"github.com/yawl-dev/yawl/internal/node/volume"
)

// explainEvery is how often the volumes are measured while the disk is short, which means walking them.
const explainEvery = time.Minute

// explainShortDisk says what to free. It has no figure that changes by the second, as it goes into the Node.
func (a *agent) explainShortDisk(ctx context.Context, disk eviction.Supply) string {
	short := fmt.Sprintf("less than %d MiB are free on the disk of %s", disk.Reserve>>20, string(a.paths))
	name, bytes := a.largestFolder()
	if !disk.WorthFreeing(bytes) {
		return short + ": delete other files there, or images with `yawl image remove`"
	}
	return fmt.Sprintf("%s; %s holds %d MiB, which no eviction frees: delete files in it, or the claim and its pods",
		short, cmp.Or(a.claimOf(ctx, name), "volume "+name), bytes>>20)
}

// largestFolder is that of the provisioned volumes.
func (a *agent) largestFolder() (name string, bytes int64) {
	entries, _ := os.ReadDir(a.paths.folders()) // with no folder there are none
	for _, entry := range entries {
		if uses := volume.DiskUsage(filepath.Join(a.paths.folders(), entry.Name())); uses > bytes {
			name, bytes = entry.Name(), uses
		}
	}
	return name, bytes
}

// claimOf is empty if the API does not say.
func (a *agent) claimOf(ctx context.Context, volumeName string) string {
	ctx, cancel := context.WithTimeout(ctx, gaugeEvery/2)
	defer cancel()
	pv, err := a.env.Client.CoreV1().PersistentVolumes().Get(ctx, volumeName, metav1.GetOptions{})
	if err != nil || pv.Spec.ClaimRef == nil {
		return ""
	}
	return fmt.Sprintf("the claim %s/%s", pv.Spec.ClaimRef.Namespace, pv.Spec.ClaimRef.Name)
}
