package environment

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

// maxHostname is the kernel's limit.
const maxHostname = 64

// names returns the pod's short host name, and its full one if it has a subdomain.
func names(pod *corev1.Pod) (short, full string) {
	if pod.Spec.HostnameOverride != nil {
		return *pod.Spec.HostnameOverride, ""
	}
	short = cmp.Or(pod.Spec.Hostname, pod.Name)
	if len(short) > validation.DNS1123LabelMaxLength {
		short = strings.TrimRight(short[:validation.DNS1123LabelMaxLength], "-.")
	}
	if pod.Spec.Subdomain != "" {
		full = fmt.Sprintf("%s.%s.%s.svc.cluster.local", short, pod.Spec.Subdomain, pod.Namespace)
	}
	return short, full
}

// Hostname is what the kernel tells a pod that has its own network.
func Hostname(pod *corev1.Pod) (string, error) {
	short, full := names(pod)
	if full == "" || !ptr.Deref(pod.Spec.SetHostnameAsFQDN, false) {
		return short, nil
	}
	if len(full) > maxHostname {
		return "", fmt.Errorf("failed to construct FQDN from pod hostname and cluster domain, FQDN %s is too long (%d characters is the max, %d characters requested)", full, maxHostname, len(full))
	}
	return full, nil
}

// Hosts is a pod's /etc/hosts. One on the host's network starts from the host's own.
func Hosts(pod *corev1.Pod, ip string, hostsOfNode []byte) []byte {
	var file []byte
	if pod.Spec.HostNetwork {
		file = fmt.Appendf(nil, "# Kubernetes-managed hosts file (host network).\n%s", hostsOfNode)
	} else {
		short, full := names(pod)
		file = fmt.Appendf(nil, `# Kubernetes-managed hosts file.
127.0.0.1	localhost
::1	localhost ip6-localhost ip6-loopback
fe00::0	ip6-localnet
fe00::0	ip6-mcastprefix
fe00::1	ip6-allnodes
fe00::2	ip6-allrouters
%s	%s
`, ip, strings.TrimSpace(full+"\t"+short))
	}
	if len(pod.Spec.HostAliases) > 0 {
		file = append(file, "\n# Entries added by HostAliases.\n"...)
	}
	for _, alias := range pod.Spec.HostAliases {
		file = fmt.Appendf(file, "%s\t%s\n", alias.IP, strings.Join(alias.Hostnames, "\t"))
	}
	return file
}
