package cluster

import (
	"errors"

	"github.com/yawl-dev/yawl/internal/component"
	"github.com/yawl-dev/yawl/internal/datadir"
)

// CheckHost returns what this machine lacks to run containers, each with the way out.
func CheckHost() []error {
	return []error{errors.New("this build has no node: run `yawl up --no-node`")}
}

// components are the parts of a node, which start side by side.
func (h host) components() []component.Component { return nil }

// teardown removes all that a node in dir has put on the host. It needs no root where no node has run.
func teardown(dir datadir.Dir) error { return nil }
