package serviceip

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"

	"github.com/yawl-dev/yawl/internal/component"
	"github.com/yawl-dev/yawl/internal/store"
)

// longestRequest is how long another server may take between a claim and the write of its Service.
const longestRequest = 90 * time.Second

// repair releases those of the claims, read before this server took any
// request, that a crash left without a Service.
func (a *allocator) repair(claims []store.Claim) component.Func {
	return func(ctx context.Context, status *component.Status) error {
		if a.store.Shared() {
			status.Ready()
			select {
			case <-time.After(longestRequest):
			case <-ctx.Done():
				return nil
			}
		}
		err := a.releaseUnused(ctx, claims)
		status.Ready()
		status.Waiting(err)
		<-ctx.Done()
		return nil
	}
}

func (a *allocator) releaseUnused(ctx context.Context, claims []store.Claim) error {
	list, err := a.services.List(apirequest.WithNamespace(ctx, ""), &internalversion.ListOptions{})
	if err != nil {
		return fmt.Errorf("checking Service addresses: %w", err)
	}
	used := map[store.Claim]bool{}
	for _, service := range list.(*corev1.ServiceList).Items {
		for _, name := range claimsOf(&service) {
			used[store.Claim{Name: name, Owner: string(service.UID)}] = true
		}
	}
	for _, c := range slices.DeleteFunc(claims, func(c store.Claim) bool { return used[c] }) {
		a.release(ctx, c.Owner, []string{c.Name})
	}
	return nil
}
