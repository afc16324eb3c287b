// Package certificates declares the kinds of certificates.k8s.io.
package certificates

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yawl-dev/yawl/internal/api/kind"
	"github.com/yawl-dev/yawl/internal/api/rules"
)

// Kinds are the kinds of this group.
var Kinds = []kind.Any{CertificateSigningRequest.Any(), ClusterTrustBundle.Any(), PodCertificateRequest.Any()}

// signerName is a domain, a slash, and a path that has room for a namespace, a dot and a name.
func signerName(name string) []string {
	domain, path, _ := strings.Cut(name, "/")
	notLabel := func(s string) bool { return len(rules.DNSLabel(s)) > 0 }
	notSubdomain := func(s string) bool { return len(rules.DNSSubdomain(s)) > 0 }
	ok := strings.Contains(domain, ".") && len(domain) <= 253 && len(name) <= 571 &&
		!slices.ContainsFunc(strings.Split(domain, "."), notLabel) &&
		!slices.ContainsFunc(strings.Split(path, "."), notSubdomain)
	return rules.Unless(ok, "must be a fully qualified domain and path of the form 'example.com/signer-name'")
}

// parseCertificates reads at least one certificate from PEM blocks, which may have text between them.
func parseCertificates(text []byte) ([]*x509.Certificate, error) {
	var all []*x509.Certificate
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" || len(block.Headers) > 0 {
			return nil, fmt.Errorf("PEM block %d must be a CERTIFICATE without headers", len(all))
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("PEM block %d: %w", len(all), err)
		}
		all = append(all, certificate)
	}
	if len(all) == 0 {
		return nil, errors.New("must contain at least one CERTIFICATE PEM block")
	}
	return all, nil
}

// parseRequest reads a PKCS#10 request and checks that its sender holds the key.
func parseRequest(der []byte) (*x509.CertificateRequest, error) {
	request, err := x509.ParseCertificateRequest(der)
	if err != nil {
		return nil, err
	}
	return request, request.CheckSignature()
}

// elided stands for PEM text in an error, where a private key that was pasted by mistake must not appear.
const elided = "<value omitted>"
