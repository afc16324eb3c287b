package certificates_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strconv"
	"testing"
	"time"

	"github.com/yawl-dev/yawl/internal/api/kind/kindtest"
	"github.com/yawl-dev/yawl/internal/api/kinds/certificates"
)

// A holder is the owner of a key.
type holder struct {
	t   *testing.T
	key ed25519.PrivateKey
}

func newHolder(t *testing.T, seed byte) holder {
	return holder{t, ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))}
}

func (h holder) request() []byte {
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, h.key)
	if err != nil {
		h.t.Fatal(err)
	}
	return der
}

// certificate returns a self-signed one that is valid from the start of 2026.
func (h holder) certificate(lifetime time.Duration, authority bool) []byte {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	c := &x509.Certificate{NotBefore: start, NotAfter: start.Add(lifetime), IsCA: authority, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, c, c, h.key.Public(), h.key)
	if err != nil {
		h.t.Fatal(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func asBytes(data []byte) string { return base64.StdEncoding.EncodeToString(data) }
func asText(data []byte) string  { return strconv.Quote(string(data)) }

func TestCertificateSigningRequest(t *testing.T) {
	h := newHolder(t, 1)
	request := asBytes(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: h.request()}))
	certificate := asBytes(h.certificate(time.Hour, false))
	o := kindtest.Of(t, certificates.CertificateSigningRequest, `
spec:
  signerName: example.com/signer
  expirationSeconds: 600
  usages: [client auth]
  username: admin
  groups: [system:masters]
  request: `+request)
	o.Row("example.com/signer | tester | 10m | Pending").Has(`spec.groups = [system:authenticated]`)

	o.Create(`spec = null`, "spec.request: Invalid", "spec.signerName: Required", "spec.usages: Required")
	o.Create(`spec.request = `+certificate, "spec.request: Invalid")
	o.Create(`spec.signerName = example/signer`, "spec.signerName: Invalid")
	o.Create(`spec.signerName = example.com/a/b`, "spec.signerName: Invalid")
	o.Create(`spec.signerName = kubernetes.io/legacy-unknown`, "spec.signerName: Invalid")
	o.Create(`spec.expirationSeconds = 599`, "spec.expirationSeconds: Invalid")
	o.Create(`spec.usages[1] = client auth`, "spec.usages[1]: Duplicate")
	o.Create(`spec.usages[1] = flying`, "spec.usages[1]: NotSupported")

	const approve = `status.conditions[0] = {type: Approved, status: "True"}`
	o.Update(`spec.username = admin; ` + approve).Has(`spec.username = tester; status.conditions = null`)
	o.Status(approve).Has(`status.conditions = null`)
	o.Part("approval", `status.certificate = `+certificate).Has(`status.certificate = null`)
	o.Part("approval", `status.conditions[0] = {type: Approved, status: "False"}`, "status.conditions[0].status: NotSupported")

	approved := o.Part("approval", approve)
	approved.Part("approval", `status.conditions[1] = {type: Denied, status: "True"}`, "status.conditions[1].type: Invalid")
	approved.Part("approval", `status.conditions = null`, "status.conditions: Forbidden")
	approved.Status(`status.conditions = null`).Has(`status.conditions[0].type = Approved`)
	approved.Status(`status.certificate = `+request, "status.certificate: Invalid")

	issued := approved.Status(`status.certificate = ` + certificate).Row("example.com/signer | tester | 10m | Approved,Issued")
	issued.Status(`status.certificate = null`, "status.certificate: Forbidden")
}

func TestClusterTrustBundle(t *testing.T) {
	h := newHolder(t, 1)
	authority := h.certificate(time.Hour, true)
	o := kindtest.Of(t, certificates.ClusterTrustBundle, `spec: {trustBundle: `+asText(authority)+`}`).Row("<none>")

	o.Create(`spec.trustBundle = null`, "spec.trustBundle: Invalid")
	o.Create(`spec.trustBundle = `+asText(h.certificate(time.Hour, false)), "spec.trustBundle: Invalid")
	o.Create(`spec.trustBundle = `+asText(bytes.Repeat(authority, 2)), "spec.trustBundle: Invalid")
	o.Create(`spec.signerName = example.com/a`, "metadata.name: Invalid")
	o.Create(`metadata.name = example.com:a:roots`, "metadata.name: Invalid")
	o.Create(`metadata.name = example.com:a:roots; spec.signerName = example.com/a`)
	o.Update(`spec.signerName = example.com/a`, "metadata.name: Invalid", "spec.signerName: Invalid")
}

func TestPodCertificateRequest(t *testing.T) {
	h := newHolder(t, 1)
	o := kindtest.Of(t, certificates.PodCertificateRequest, `
spec:
  signerName: example.com/signer
  podName: web
  podUID: a
  serviceAccountName: default
  serviceAccountUID: b
  nodeName: node-1
  nodeUID: c
  stubPKCS10Request: `+asBytes(h.request()))
	o.Has(`spec.maxExpirationSeconds = 86400`)

	o.Create(`spec.podUID = null`, "spec.podUID: Invalid")
	o.Create(`spec.maxExpirationSeconds = 60`, "spec.maxExpirationSeconds: Invalid")
	o.Create(`spec.stubPKCS10Request = null`, "spec.stubPKCS10Request: Invalid")
	o.Create(`spec.unverifiedUserAnnotations.plain = a`, "spec.unverifiedUserAnnotations: Invalid")
	o.Update(`spec.podName = other`, "spec: Invalid")

	issue := `status =
  conditions: [{type: Issued, status: "True", reason: Signed, lastTransitionTime: "2026-01-01T00:00:00Z"}]
  notBefore: "2026-01-01T00:00:00Z"
  beginRefreshAt: "2026-01-01T01:00:00Z"
  notAfter: "2026-01-01T02:00:00Z"
  certificateChain: ` + asText(h.certificate(2*time.Hour, false))
	o.Status(issue+`; status.conditions[0].type = Denied`, "status: Invalid")
	o.Status(issue+`; status.beginRefreshAt = null`, "status.beginRefreshAt: Required")
	o.Status(issue+`; status.notAfter = "2026-01-01T03:00:00Z"`, "status.notAfter: Invalid")
	o.Status(issue+`; status.certificateChain = `+asText(newHolder(t, 2).certificate(2*time.Hour, false)), "status.certificateChain: Invalid")
	o.Status(issue).Row("web | default | node-1 | example.com/signer | Issued").Status(`status = null`, "status: Invalid")
}
