//go:build linux

package presence

import (
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestChoose(t *testing.T) {
	list := func(text string) (addresses []corev1.NodeAddress) {
		for word := range strings.FieldsSeq(text) {
			kind, address, _ := strings.Cut(word, "=")
			addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeAddressType(kind), Address: address})
		}
		return addresses
	}
	given, found := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")
	last := list("InternalIP=10.0.0.3 ExternalIP=192.0.2.3 Hostname=old")
	for name, test := range map[string]struct {
		sources
		want string
	}{
		"the flag wins":                   {sources{given: given, found: found, last: last}, "10.0.0.1 n"},
		"the host has moved":              {sources{found: found, last: last, cloud: last}, "10.0.0.2 n"},
		"offline":                         {sources{last: last}, "10.0.0.3 n"},
		"offline from the start":          {sources{}, "127.0.0.1 n"},
		"the cloud has spoken":            {sources{externalCloud: true, given: given, last: last, cloud: list("InternalIP=10.0.0.4")}, "10.0.0.4"},
		"the cloud has not spoken yet":    {sources{externalCloud: true, found: found, last: list("InternalIP=127.0.0.1")}, "10.0.0.2 n"},
		"the cloud has dropped addresses": {sources{externalCloud: true, given: given, last: last, cloud: list("Hostname=new")}, "10.0.0.3 192.0.2.3 new"},
		"the API is not there to ask":     {sources{externalCloud: true, found: found, last: last}, "10.0.0.3 192.0.2.3 old"},
	} {
		test.name = "n"
		var got []string
		for _, a := range choose(test.sources) {
			got = append(got, a.Address)
		}
		if got := strings.Join(got, " "); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
