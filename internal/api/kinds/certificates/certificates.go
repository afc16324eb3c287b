// Package certificates declares the kinds of certificates.k8s.io.
package certificates

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/yawl-dev/yawl/internal/api/kind"
)

// Kinds are the kinds of this group.
var Kinds = []kind.Any{CertificateSigningRequest.Any(), ClusterTrustBundle.Any(), PodCertificateRequest.Any()}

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
