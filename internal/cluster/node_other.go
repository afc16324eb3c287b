//go:build !linux

package cluster

import (
	"errors"
	"log/slog"
	"net"
	"time"

	"github.com/yawl-dev/yawl/internal/base/component"
	"github.com/yawl-dev/yawl/internal/cluster/datadir"
)

var beforeAddressExists net.ListenConfig

// CheckHost returns what this machine lacks to run containers.
func CheckHost() []error {
	return []error{errors.New("containers need Linux: run `yawl up --no-node` here, with --simulated-nodes for pods")}
}

type nodeMachine struct{}

func openMachine(string, *slog.Logger) *nodeMachine { return nil }

func (*nodeMachine) Close() {}

func (host) components() []component.Component { return nil }

func teardown(datadir.Dir, time.Duration) error { return nil }
