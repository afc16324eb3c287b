package certificates

import (
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
)

const (
	// answeredLifetime is how long a requester has to fetch a certificate, or to learn that there is none.
	answeredLifetime = time.Hour
	// openLifetime is how long a request waits for an approver and a signer.
	openLifetime = 24 * time.Hour
)

type action int

const (
	leave action = iota
	judge
	sign
)

// plan says what is to be done next with r, and when it is to be deleted.
func plan(r *request) (next action, expires time.Time) {
	changed, approved, refused := r.CreationTimestamp.Time, false, false
	for _, c := range r.Status.Conditions {
		switch c.Type {
		case certificatesv1.CertificateApproved:
			approved = true
		case certificatesv1.CertificateDenied, certificatesv1.CertificateFailed:
			refused = true
		default:
			continue
		}
		if c.LastUpdateTime.After(changed) {
			changed = c.LastUpdateTime.Time
		}
	}
	if refused || len(r.Status.Certificate) > 0 {
		return leave, changed.Add(answeredLifetime)
	}
	switch _, ours := signerUsage(r.Spec.SignerName); {
	case ours && approved:
		next = sign
	case ours:
		next = judge
	}
	return next, changed.Add(openLifetime)
}
