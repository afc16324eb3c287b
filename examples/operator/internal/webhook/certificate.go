package webhook

import (
	"context"
	"crypto/tls"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	admissionac "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// name is that of the Service, the Secret and the webhook configuration.
	name     = "tinydb-operator"
	hookName = "databases.tinydb.yawl.dev"
	lifetime = 10 * 365 * 24 * time.Hour
)

// Certificate returns the certificate that all of the operator's pods serve,
// and has the API server trust it. The first pod to ask makes it.
func Certificate(ctx context.Context, c client.Client, namespace string) (tls.Certificate, error) {
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: name + "." + namespace + ".svc", MaxAge: lifetime})
	if err != nil {
		return tls.Certificate{}, err
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Type:       corev1.SecretTypeTLS,
		Data:       map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key},
	}
	if err = c.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
		err = c.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	}
	if err != nil {
		return tls.Certificate{}, err
	}
	chain, key = secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]

	trust := admissionac.ValidatingWebhookConfiguration(name).WithWebhooks(
		admissionac.ValidatingWebhook().WithName(hookName).WithClientConfig(admissionac.WebhookClientConfig().WithCABundle(chain...)))
	if err := c.Apply(ctx, trust, client.FieldOwner(name), client.ForceOwnership); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(chain, key)
}
