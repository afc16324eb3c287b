package authn

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"

	"github.com/yawl-dev/yawl/internal/cluster/pki/token"
)

const (
	defaultSeconds  = 60 * 60
	shortestSeconds = 10 * 60
	longestSeconds  = 1 << 32

	// MountedSeconds is the odd lifetime that marks the token every pod is given. Its node replaces
	// that token in time, but it stays valid for extendedLifetime, for programs that read it only once.
	MountedSeconds   = 3607
	extendedLifetime = 365 * 24 * time.Hour
)

var tokenRequestKind = authenticationv1.SchemeGroupVersion.WithKind("TokenRequest")

// TokenRequests returns the storage of serviceaccounts/token.
func (a *Authenticator) TokenRequests() rest.Storage { return tokenRequests{a} }

type tokenRequests struct{ authenticator *Authenticator }

func (tokenRequests) New() runtime.Object { return &authenticationv1.TokenRequest{} }
func (tokenRequests) Destroy()            {}

func (tokenRequests) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind {
	return tokenRequestKind
}

func (t tokenRequests) Create(
	ctx context.Context, name string, obj runtime.Object, admit rest.ValidateObjectFunc, options *metav1.CreateOptions,
) (runtime.Object, error) {
	req := obj.(*authenticationv1.TokenRequest)
	if req.Spec.ExpirationSeconds == nil {
		req.Spec.ExpirationSeconds = ptr.To[int64](defaultSeconds)
	}
	if len(req.Spec.Audiences) == 0 {
		req.Spec.Audiences = t.authenticator.Audiences
	}
	if errs := validateRequest(req, name); len(errs) > 0 {
		return nil, apierrors.NewInvalid(tokenRequestKind.GroupKind(), req.Name, errs)
	}
	account, err := t.authenticator.client.CoreV1().ServiceAccounts(request.NamespaceValue(ctx)).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if req.UID != "" && req.UID != account.UID {
		return nil, apierrors.NewConflict(corev1.Resource("serviceaccounts"), name,
			fmt.Errorf("the UID in the token request (%s) does not match the UID of the service account (%s)", req.UID, account.UID))
	}
	req.Name, req.Namespace, req.UID, req.CreationTimestamp = name, account.Namespace, account.UID, metav1.Now()
	req.Status = authenticationv1.TokenRequestStatus{}
	if err := admit(ctx, req); err != nil {
		return nil, err
	}

	binding, err := t.bind(ctx, account, req.Spec.BoundObjectRef)
	if err != nil || len(options.DryRun) > 0 {
		return req, err
	}
	req.Status, err = t.issue(binding, req.Spec, req.CreationTimestamp.Time)
	return req, err
}

func validateRequest(req *authenticationv1.TokenRequest, account string) (errs field.ErrorList) {
	if req.Name != "" && req.Name != account {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), req.Name, "must match the service account name if specified"))
	}
	path := field.NewPath("spec", "expirationSeconds")
	switch seconds := *req.Spec.ExpirationSeconds; {
	case seconds < shortestSeconds:
		errs = append(errs, field.Invalid(path, seconds, "may not specify a duration less than 10 minutes"))
	case seconds > longestSeconds:
		errs = append(errs, field.Invalid(path, seconds, "may not specify a duration larger than 2^32 seconds"))
	}
	if len(req.Spec.Attestations) > 0 {
		errs = append(errs, field.Forbidden(field.NewPath("spec", "attestations"), "yawl does not issue tokens with attestations"))
	}
	return errs
}

// bind looks up the object, if any, that the token is to end with.
func (t tokenRequests) bind(
	ctx context.Context, account *corev1.ServiceAccount, ref *authenticationv1.BoundObjectReference,
) (token.Binding, error) {
	binding := token.Binding{Namespace: account.Namespace, ServiceAccount: *refTo(account)}
	if ref == nil {
		return binding, nil
	}
	var bound metav1.Object
	var err error
	core := t.authenticator.client.CoreV1()
	switch kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind); kind.GroupKind() {
	case schema.GroupKind{Kind: "Pod"}:
		var pod *corev1.Pod
		if pod, err = find(ctx, t.authenticator.pods, core.Pods(account.Namespace).Get, account.Namespace, token.Ref{Name: ref.Name, UID: ref.UID}); err != nil {
			break
		}
		if pod.Spec.ServiceAccountName != account.Name {
			err = apierrors.NewBadRequest(fmt.Sprintf("cannot bind token for serviceaccount %q to pod running with different serviceaccount name.", account.Name))
		}
		bound, binding.Pod, binding.Node = pod, refTo(pod), t.nodeOf(pod)
	case schema.GroupKind{Kind: "Secret"}:
		bound, err = core.Secrets(account.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		binding.Secret = refTo(bound)
	case schema.GroupKind{Kind: "Node"}:
		bound, err = core.Nodes().Get(ctx, ref.Name, metav1.GetOptions{})
		binding.Node = refTo(bound)
	default:
		err = apierrors.NewBadRequest(fmt.Sprintf("cannot bind token to object of type %s", kind))
	}
	if err == nil && ref.UID != "" && ref.UID != bound.GetUID() {
		err = apierrors.NewConflict(schema.GroupResource{Resource: ref.Kind}, ref.Name,
			fmt.Errorf("the UID in the bound object reference (%s) does not match the UID in record. The object might have been deleted and then recreated", ref.UID))
	}
	return binding, err
}

func refTo(obj metav1.Object) *token.Ref { return &token.Ref{Name: obj.GetName(), UID: obj.GetUID()} }

func (t tokenRequests) nodeOf(pod *corev1.Pod) *token.Ref {
	if pod.Spec.NodeName == "" {
		return nil
	}
	if node, ok := t.authenticator.nodes.Get("", pod.Spec.NodeName); ok {
		return refTo(node)
	}
	return &token.Ref{Name: pod.Spec.NodeName}
}

func (t tokenRequests) issue(
	binding token.Binding, spec authenticationv1.TokenRequestSpec, now time.Time,
) (authenticationv1.TokenRequestStatus, error) {
	due := now.Add(time.Duration(*spec.ExpirationSeconds) * time.Second)
	claims := jwt.RegisteredClaims{
		ID:       string(uuid.NewUUID()),
		Audience: spec.Audiences,
		IssuedAt: jwt.NewNumericDate(now), NotBefore: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(due),
	}
	if binding.Pod != nil && *spec.ExpirationSeconds == MountedSeconds && slices.Equal(spec.Audiences, t.authenticator.Audiences) {
		binding.WarnAfter = claims.ExpiresAt
		claims.ExpiresAt = jwt.NewNumericDate(now.Add(extendedLifetime))
	}
	signed, err := t.authenticator.signer.Sign(binding, claims)
	return authenticationv1.TokenRequestStatus{Token: signed, ExpirationTimestamp: metav1.NewTime(due)}, err
}
