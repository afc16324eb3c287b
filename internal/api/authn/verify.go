package authn

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/yawl-dev/yawl/internal/base/kube"
	"github.com/yawl-dev/yawl/internal/cluster/pki/token"
)

// deletionLeeway is how long a token outlives the deletion time of an object that a finalizer keeps.
const deletionLeeway = time.Minute

var errInvalidated = errors.New("service account token has been invalidated")

// byAccountToken knows service accounts.
func (a *Authenticator) byAccountToken(ctx context.Context, text string) (*authenticator.Response, bool, error) {
	claims, err := a.signer.Verify(text)
	if errors.Is(err, token.ErrForeign) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}

	offered := authenticator.Audiences(claims.Audience)
	if claims.Legacy() {
		offered = a.Audiences
	}
	wanted, ok := authenticator.AudiencesFrom(ctx)
	if !ok {
		wanted = a.Audiences
	}
	audiences := offered.Intersect(wanted)
	if len(audiences) == 0 {
		return nil, false, fmt.Errorf("token audiences %q is invalid for the target audiences %q", offered, wanted)
	}

	if err := a.checkBinding(ctx, claims, text); err != nil {
		return nil, false, err
	}
	return &authenticator.Response{User: holder(claims).UserInfo(), Audiences: audiences}, true, nil
}

// checkBinding refuses a token that has outlived an object it is bound to.
func (a *Authenticator) checkBinding(ctx context.Context, claims *token.Claims, text string) error {
	b, core := claims.Binding, a.client.CoreV1()
	if err := alive(ctx, a.accounts, core.ServiceAccounts(b.Namespace).Get, b.Namespace, b.ServiceAccount); err != nil {
		return err
	}
	switch {
	case b.Pod != nil:
		return alive(ctx, a.pods, core.Pods(b.Namespace).Get, b.Namespace, *b.Pod)
	case b.Node != nil:
		return alive(ctx, a.nodes, core.Nodes().Get, "", *b.Node)
	case b.Secret == nil:
		return nil
	}

	secret, err := core.Secrets(b.Namespace).Get(ctx, b.Secret.Name, metav1.GetOptions{})
	if err != nil || !claims.Legacy() {
		return verdict(secret, err, *b.Secret)
	}
	if secret.DeletionTimestamp != nil || subtle.ConstantTimeCompare(secret.Data[corev1.ServiceAccountTokenKey], []byte(text)) == 0 {
		return errInvalidated
	}
	a.markUsed(ctx, secret)
	return nil
}

type getter[T any] func(ctx context.Context, name string, options metav1.GetOptions) (T, error)

// find believes the cache only when it agrees with ref, which may be newer than the cache.
func find[T kube.Object](ctx context.Context, cache kube.Cache[T], get getter[T], namespace string, ref token.Ref) (T, error) {
	if obj, ok := cache.Get(namespace, ref.Name); ok && obj.GetUID() == ref.UID {
		return obj, nil
	}
	return get(ctx, ref.Name, metav1.GetOptions{})
}

func alive[T kube.Object](ctx context.Context, cache kube.Cache[T], get getter[T], namespace string, ref token.Ref) error {
	obj, err := find(ctx, cache, get, namespace, ref)
	return verdict(obj, err, ref)
}

// verdict judges the outcome of looking for ref.
func verdict(obj metav1.Object, err error, ref token.Ref) error {
	switch {
	case apierrors.IsNotFound(err):
		return errInvalidated
	case err != nil:
		return err
	case obj.GetUID() != ref.UID:
		return errInvalidated
	case obj.GetDeletionTimestamp() != nil && time.Since(obj.GetDeletionTimestamp().Time) > deletionLeeway:
		return errInvalidated
	}
	return nil
}

func holder(claims *token.Claims) *serviceaccount.ServiceAccountInfo {
	b := claims.Binding
	info := &serviceaccount.ServiceAccountInfo{Namespace: b.Namespace, Name: b.ServiceAccount.Name, UID: string(b.ServiceAccount.UID)}
	if claims.ID != "" {
		info.CredentialID = "JTI=" + claims.ID
	}
	if b.Pod != nil {
		info.PodName, info.PodUID = b.Pod.Name, string(b.Pod.UID)
	}
	if b.Node != nil {
		info.NodeName, info.NodeUID = b.Node.Name, string(b.Node.UID)
	}
	return info
}
