package envtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strconv"

	"github.com/yawl-dev/yawl/internal/api"
	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/base/kube"
	"github.com/yawl-dev/yawl/internal/base/logging"
	"github.com/yawl-dev/yawl/internal/cluster"
	"github.com/yawl-dev/yawl/internal/cluster/datadir"
	"github.com/yawl-dev/yawl/internal/cluster/pki"
	"github.com/yawl-dev/yawl/internal/controller"
	"github.com/yawl-dev/yawl/internal/simulated"
	"github.com/yawl-dev/yawl/internal/store"
)

// APIServer stands in for kube-apiserver with those arguments, until ctx ends. The process must then end too.
// Nothing is wound down: each write was in the store's log before it was answered, and a suite waits for the end.
func APIServer(ctx context.Context, args []string, out io.Writer) error {
	o, err := parse(args)
	if err != nil {
		return err
	}
	for _, notice := range o.api.Notices {
		fmt.Fprintln(out, notice)
	}
	level := slog.LevelInfo
	if o.verbosity >= 4 {
		level = slog.LevelDebug
	}
	log := logging.New(out, level)
	logging.Adopt(log)

	listener, err := net.Listen("tcp", net.JoinHostPort(o.bind, strconv.Itoa(int(o.port))))
	if err != nil {
		return fmt.Errorf("%w: choose another --secure-port or --bind-address", err)
	}
	port := &heldListener{Listener: listener, open: make(chan struct{})}
	dir, release, err := o.takeFolder(ctx)
	if err != nil {
		return err
	}
	defer release()

	group := component.NewGroup()
	store.StopPolling()
	go api.Prepare()
	if err := o.start(ctx, group, dir, port, log); err != nil {
		return err
	}
	close(port.open)
	select {
	case <-ctx.Done():
		return nil
	case <-group.Failed():
		return group.Stop()
	}
}

// A heldListener keeps callers waiting until it is opened.
// The first health check is thus answered the moment that all is ready, and not at envtest's next poll.
type heldListener struct {
	net.Listener
	open chan struct{}
}

func (l *heldListener) Accept() (net.Conn, error) {
	<-l.open
	return l.Listener.Accept()
}

// takeFolder returns the folder for the server's files. With the stand-in for etcd, the store is among them.
func (o *options) takeFolder(ctx context.Context) (dir datadir.Dir, release func(), err error) {
	folder, err := standInFolder(ctx, o.etcd.Endpoints[0])
	if err != nil {
		return "", nil, err
	}
	if folder == "" {
		folder, err = os.MkdirTemp("", "yawl-envtest")
		return datadir.Dir(folder), func() { _ = os.RemoveAll(folder) }, err
	}
	dir = datadir.Dir(folder)
	o.etcd = store.Config{Dir: dir.Path(datadir.Etcd), NoSync: true, Reopened: true}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", nil, err
	}
	release, err = dir.Lock()
	if errors.As(err, new(datadir.InUseError)) {
		err = errors.New("another API server uses this stand-in for etcd: to share a store, set TEST_ASSET_ETCD to a real etcd")
	}
	return dir, release, err
}

func (o *options) start(ctx context.Context, group *component.Group, dir datadir.Dir, port net.Listener, log *slog.Logger) error {
	keys, err := o.loadKeys()
	if err != nil {
		return err
	}
	objects := store.New(o.etcd, log)
	if err := group.Start(ctx, component.Component{Name: "store", Runner: objects}); err != nil {
		return err
	}
	server, err := api.New(api.Config{
		Store: objects, Keys: keys, CredentialDir: string(dir),
		Listeners: []net.Listener{port}, Hosts: []string{o.bind}, Advertised: o.advertised(port),
		PodCIDR: cluster.DefaultPodCIDR, ServiceCIDR: o.services,
		Options: o.api, Audit: o.audit, QuotasCounted: o.controllers, Log: log,
	})
	if err != nil {
		return err
	}
	if err := group.Start(ctx, component.Component{Name: "api", Runner: server}); err != nil || !o.controllers {
		return err
	}
	return group.Start(ctx, o.allControllers(server.Env, keys)...)
}

// advertised is never on loopback, which no endpoint may be.
func (o *options) advertised(port net.Listener) netip.AddrPort {
	address, _ := netip.ParseAddr(o.advertise)
	if !address.Is4() || !address.IsGlobalUnicast() {
		address = cluster.DefaultPodCIDR.Addr().Next()
	}
	return netip.AddrPortFrom(address, port.Addr().(*net.TCPAddr).AddrPort().Port())
}

func (o *options) allControllers(env *kube.Env, keys *pki.Keys) []component.Component {
	components := []component.Component{{Name: "simulated nodes", Runner: simulated.New(env, 1, false)}}
	config := controller.Config{Stored: cluster.StoredKinds(), Keys: keys, PodCIDR: cluster.DefaultPodCIDR, ServiceCIDR: o.services}
	for _, each := range controller.All(config) {
		// No pod here asks for names, and suites count on kubernetes being the only Service.
		if each.Name != "clusterdns" {
			components = append(components, component.Component{Name: each.Name, Runner: each.New(env)})
		}
	}
	return components
}
