package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"encoding/base64"
	"encoding/json"
	"slices"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
)

func requestToken(t *testing.T, client kubernetes.Interface, account string, spec authenticationv1.TokenRequestSpec) outcome[string] {
	answer, err := client.CoreV1().ServiceAccounts("default").CreateToken(t.Context(), account, &authenticationv1.TokenRequest{Spec: spec}, create)
	return try(answer.Status.Token, err)
}

func boundTo(kind, name string) authenticationv1.TokenRequestSpec {
	return authenticationv1.TokenRequestSpec{BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: kind, Name: name}}
}

func whoAmI(t *testing.T, client kubernetes.Interface) outcome[authenticationv1.UserInfo] {
	review, err := client.AuthenticationV1().SelfSubjectReviews().Create(t.Context(), &authenticationv1.SelfSubjectReview{}, create)
	return try(review.Status.UserInfo, err)
}

func TestTokensEndWithTheirObjects(t *testing.T) {
	cluster, ctx := start(t), t.Context()
	core := cluster.Client.CoreV1()
	try(core.Nodes().Create(ctx, &corev1.Node{ObjectMeta: named("a")}, create)).ok(t)
	try(core.Pods("default").Create(ctx, podOn("a", "p"), create)).ok(t)
	try(core.Secrets("default").Create(ctx, &corev1.Secret{ObjectMeta: named("s")}, create)).ok(t)

	for _, c := range []struct {
		spec   authenticationv1.TokenRequestSpec
		node   string
		delete func() error
	}{
		{boundTo("Pod", "p"), "[a]", func() error { return core.Pods("default").Delete(ctx, "p", remove) }},
		{boundTo("Secret", "s"), "[]", func() error { return core.Secrets("default").Delete(ctx, "s", remove) }},
		{boundTo("Node", "a"), "[a]", func() error { return core.Nodes().Delete(ctx, "a", remove) }},
		{authenticationv1.TokenRequestSpec{}, "[]", func() error { return core.ServiceAccounts("default").Delete(ctx, "default", remove) }},
	} {
		holder := bearing(cluster, requestToken(t, cluster.Client, "default", c.spec).ok(t))
		me := whoAmI(t, holder).ok(t)
		if me.Username != "system:serviceaccount:default:default" || me.Extra["authentication.kubernetes.io/node-name"].String() != c.node ||
			!slices.Equal(me.Groups, []string{"system:serviceaccounts", "system:serviceaccounts:default", "system:authenticated"}) {
			t.Errorf("%v: the holder is %+v", c.spec.BoundObjectRef, me)
		}
		did(c.delete()).ok(t)
		eventually(t, "the token is refused", func() bool { return apierrors.IsUnauthorized(whoAmI(t, holder).err) })
	}
}

func TestTokenForAnotherAudience(t *testing.T) {
	cluster, ctx := start(t), t.Context()
	try(cluster.Client.CoreV1().ServiceAccounts("default").Create(ctx, &corev1.ServiceAccount{ObjectMeta: named("web")}, create)).ok(t)
	try(cluster.Client.CoreV1().Pods("default").Create(ctx, podOn("", "p"), create)).ok(t)
	requestToken(t, cluster.Client, "web", boundTo("Pod", "p")).fails(t, "different serviceaccount name")
	requestToken(t, cluster.Client, "web", authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(60))}).fails(t, "less than 10 minutes")

	token := requestToken(t, cluster.Client, "web", authenticationv1.TokenRequestSpec{Audiences: []string{"vault"}}).ok(t)
	whoAmI(t, bearing(cluster, token)).fails(t, "Unauthorized")
	for audience, want := range map[string]bool{"vault": true, "other": false} {
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{audience}}}
		if got := try(cluster.Client.AuthenticationV1().TokenReviews().Create(ctx, review, create)).ok(t).Status; got.Authenticated != want {
			t.Errorf("reviewed for %s: %+v", audience, got)
		}
	}

	// The audience can also verify it alone, from the documents that any pod may read.
	pod := bearing(cluster, requestToken(t, cluster.Client, "web", authenticationv1.TokenRequestSpec{}).ok(t))
	var published struct {
		Issuer string
		Keys   []struct{ X, Y string }
	}
	for _, path := range []string{"/.well-known/openid-configuration", "/openid/v1/jwks"} {
		did(json.Unmarshal(try(pod.RESTClient().Get().AbsPath(path).DoRaw(ctx)).ok(t), &published)).ok(t)
	}
	decode := func(text string) []byte { return try(base64.RawURLEncoding.DecodeString(text)).ok(t) }
	key := try(ecdsa.ParseUncompressedPublicKey(elliptic.P256(), slices.Concat([]byte{4}, decode(published.Keys[0].X), decode(published.Keys[0].Y)))).ok(t)
	try(jwt.Parse(token, func(*jwt.Token) (any, error) { return key, nil }, jwt.WithIssuer(published.Issuer), jwt.WithAudience("vault"), jwt.WithExpirationRequired())).ok(t)
}

func TestTokenSecret(t *testing.T) {
	cluster, ctx := start(t), t.Context()
	accounts, secrets := cluster.Client.CoreV1().ServiceAccounts("default"), cluster.Client.CoreV1().Secrets("default")
	try(accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: named("ci")}, create)).ok(t)
	filled := func() *corev1.Secret {
		secret := &corev1.Secret{ObjectMeta: named("ci"), Type: corev1.SecretTypeServiceAccountToken}
		secret.Annotations = map[string]string{corev1.ServiceAccountNameKey: "ci"}
		try(secrets.Create(ctx, secret, create)).ok(t)
		eventually(t, "the Secret is filled", func() bool {
			secret = try(secrets.Get(ctx, "ci", get)).ok(t)
			return len(secret.Data) == 3
		})
		return secret
	}

	holder := bearing(cluster, string(filled().Data["token"]))
	if me := whoAmI(t, holder).ok(t); me.Username != "system:serviceaccount:default:ci" {
		t.Errorf("the holder is %+v", me)
	}
	did(secrets.Delete(ctx, "ci", remove)).ok(t)
	filled()
	whoAmI(t, holder).fails(t, "Unauthorized")

	did(accounts.Delete(ctx, "ci", remove)).ok(t)
	eventually(t, "the Secret goes with its account", func() bool { return apierrors.IsNotFound(try(secrets.Get(ctx, "ci", get)).err) })
}
