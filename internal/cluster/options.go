package cluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/yawl-dev/yawl/internal/datadir"
	"github.com/yawl-dev/yawl/internal/store"
)

// The defaults of Options.
var (
	DefaultPodCIDR     = netip.MustParsePrefix("10.244.0.0/16")
	DefaultServiceCIDR = netip.MustParsePrefix("10.96.0.0/16")
)

// Options say how to run a cluster. The zero value of each is its default.
type Options struct {
	Dir datadir.Dir
	Settings

	// Listen is HOST:PORT, where the API is served besides loopback and the pod network.
	Listen string

	NoNode         bool
	NodeIP         netip.Addr
	ExternalCloud  bool
	SimulatedNodes int

	// Without names controllers that are not to run.
	Without []string
}

// Settings are the options that the data directory remembers. An unset one
// keeps its last value, and the ranges and the node's name never change.
type Settings struct {
	PodCIDR     netip.Prefix `json:"podCIDR"`
	ServiceCIDR netip.Prefix `json:"serviceCIDR"`
	NodeName    string       `json:"nodeName,omitempty"`
	Etcd        store.Config `json:"etcd,omitzero"`
	// Ephemeral makes the cluster skip fsync, and go when it stops.
	Ephemeral bool `json:"ephemeral,omitempty"`
}

// readSettings returns the zero value for a directory in which no cluster has run.
func readSettings(dir datadir.Dir) (s Settings, err error) {
	text, err := os.ReadFile(dir.Path(datadir.Settings))
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	if err := yaml.Unmarshal(text, &s); err != nil {
		return s, fmt.Errorf("%s is damaged (%w): mend it, or delete it and give `yawl up` the flags it had at first", dir.Path(datadir.Settings), err)
	}
	return s, nil
}

// settle completes the options from the remembered settings and the defaults, and checks them.
func (o *Options) settle(old Settings) error {
	if o.Ephemeral && old.PodCIDR.IsValid() {
		return fmt.Errorf("%s holds a cluster that --ephemeral would delete: name another directory with --data-dir, or run `yawl down --wipe` first", o.Dir)
	}
	err := errors.Join(
		fixed("--pod-cidr", &o.PodCIDR, old.PodCIDR),
		fixed("--service-cidr", &o.ServiceCIDR, old.ServiceCIDR),
		fixed("--node-name", &o.NodeName, old.NodeName),
	)
	if err != nil {
		return err
	}
	o.PodCIDR, o.ServiceCIDR = cmp.Or(o.PodCIDR, DefaultPodCIDR), cmp.Or(o.ServiceCIDR, DefaultServiceCIDR)
	switch {
	case !o.Etcd.Shared():
		o.Etcd = old.Etcd
	case old.PodCIDR.IsValid() && !old.Etcd.Shared():
		return fmt.Errorf("the cluster in %s is kept in embedded etcd: move it with `yawl snapshot save`, and `yawl snapshot restore --etcd` into a new directory", o.Dir)
	}
	if o.NodeName == "" && !o.NoNode {
		host, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("%w: name the node with --node-name", err)
		}
		o.NodeName = strings.ToLower(host)
	}
	return o.check()
}

func fixed[T comparable](flag string, value *T, old T) error {
	var unset T
	if *value != unset && old != unset && *value != old {
		return fmt.Errorf("this cluster was made with %s %v, which cannot change: leave the flag out, or start afresh with `yawl down --wipe`", flag, old)
	}
	*value = cmp.Or(*value, old)
	return nil
}

func (o *Options) check() error {
	inRange := func(p netip.Prefix, widest, narrowest int) bool {
		return p.Addr().Is4() && p == p.Masked() && widest <= p.Bits() && p.Bits() <= narrowest
	}
	switch {
	case !inRange(o.PodCIDR, 8, 24):
		return fmt.Errorf("--pod-cidr %s is not an IPv4 network of /8 to /24, such as %s", o.PodCIDR, DefaultPodCIDR)
	case !inRange(o.ServiceCIDR, 12, 27):
		return fmt.Errorf("--service-cidr %s is not an IPv4 network of /12 to /27, such as %s", o.ServiceCIDR, DefaultServiceCIDR)
	case o.PodCIDR.Overlaps(o.ServiceCIDR):
		return fmt.Errorf("--pod-cidr %s overlaps --service-cidr %s: choose separate ranges", o.PodCIDR, o.ServiceCIDR)
	case o.NodeName != "" && len(validation.IsDNS1123Subdomain(o.NodeName))+len(validation.IsValidLabelValue(o.NodeName)) > 0:
		return fmt.Errorf("%q cannot name a node: give --node-name up to 63 lower-case letters, digits, '-' and '.'", o.NodeName)
	case o.SimulatedNodes < 0:
		return errors.New("--simulated-nodes must not be negative")
	case o.Ephemeral && o.Etcd.Shared():
		return errors.New("--ephemeral keeps nothing, and an outside etcd would: leave out --ephemeral or --etcd")
	}
	return nil
}

func (s Settings) write(dir datadir.Dir) error {
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return dir.Write(datadir.Settings, append(text, '\n'))
}
