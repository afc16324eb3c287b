package cluster

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/component"
	"github.com/yawl-dev/yawl/internal/datadir"
	"github.com/yawl-dev/yawl/internal/kube"
	"github.com/yawl-dev/yawl/internal/version"
)

const statusTimeout = 5 * time.Second

// Status is what a running yawl says of itself.
type Status struct {
	PID        int                `json:"pid"`
	Version    string             `json:"version"`
	API        string             `json:"api"`
	Components []component.Health `json:"components"`
	// Node is this machine's own, if it has one.
	Node *component.Health `json:"node,omitempty"`
}

// Healthy reports whether every part is ready.
func (s *Status) Healthy() bool {
	return (s.Node == nil || s.Node.Ready) && !slices.ContainsFunc(s.Components, func(h component.Health) bool { return !h.Ready })
}

// ReadStatus asks the yawl that runs in dir.
func ReadStatus(ctx context.Context, dir datadir.Dir) (*Status, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*statusTimeout)
	defer cancel()
	body, err := ask(ctx, dir, "/status")
	if err != nil {
		return nil, err
	}
	defer body.Close()
	status := &Status{}
	return status, json.NewDecoder(body).Decode(status)
}

func (c *Cluster) control() component.Runner {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(c.status(r.Context())) // fails only if the client has gone
	})
	return serveControl(c.Dir, routes)
}

func (c *Cluster) status(ctx context.Context) Status {
	status := Status{PID: os.Getpid(), Version: version.Yawl(), API: c.Admin.Host, Components: c.group.Health()}
	if c.store != nil {
		ctx, cancel := context.WithTimeout(ctx, statusTimeout)
		defer cancel()
		if err := c.store.Check(ctx); err != nil {
			status.Components[0].Ready, status.Components[0].Problem = false, err.Error()
		}
	}
	if !c.NoNode {
		status.Node = &component.Health{Name: c.NodeName, Ready: true}
		if err := c.nodeProblem(kube.CacheOf[*corev1.Node](c.env)); err != nil {
			status.Node.Ready, status.Node.Problem = false, err.Error()
		}
	}
	return status
}
