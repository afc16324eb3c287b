package cluster

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/yawl-dev/yawl/internal/component"
	"github.com/yawl-dev/yawl/internal/datadir"
)

// The control endpoint is how a command talks to the yawl that has the data
// directory, also when the API is down. It is on loopback, and takes a secret
// that only the directory's owner can read. A socket in the directory would limit the length of its path.

type controlAddress struct {
	Address string `json:"address"`
	Secret  string `json:"secret"`
}

// ErrStopped says that no yawl is running in a data directory.
var ErrStopped = errors.New("not running")

func serveControl(dir datadir.Dir, routes http.Handler) component.Func {
	return func(ctx context.Context, status *component.Status) error {
		listener, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close()
		control := controlAddress{listener.Addr().String(), rand.Text()}
		text, err := json.Marshal(control)
		if err != nil {
			return err
		}
		if err := os.WriteFile(dir.Path(datadir.Control), text, 0o600); err != nil {
			return err
		}
		defer os.Remove(dir.Path(datadir.Control))

		server := &http.Server{ReadHeaderTimeout: 5 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+control.Secret)) != 1 {
				http.Error(w, "wrong secret", http.StatusUnauthorized)
				return
			}
			routes.ServeHTTP(w, r)
		})}
		context.AfterFunc(ctx, func() { _ = server.Close() })
		status.Ready()
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	}
}

// ask gets path from the control endpoint of the yawl that runs in dir.
func ask(ctx context.Context, dir datadir.Dir, path string) (io.ReadCloser, error) {
	if err := dir.Check(); err != nil {
		return nil, err
	}
	pid, held, err := dir.Holder()
	if err != nil {
		return nil, err
	} else if !held {
		return nil, fmt.Errorf("the cluster in %s is %w: start it with `yawl up`", dir, ErrStopped)
	}
	var control controlAddress
	if text, err := os.ReadFile(dir.Path(datadir.Control)); err != nil || json.Unmarshal(text, &control) != nil {
		return nil, fmt.Errorf("yawl (pid %d) is starting or stopping: try again in a moment", pid)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+control.Address+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+control.Secret)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("yawl (pid %d) does not answer; it may run in another network namespace: %w", pid, err)
	}
	if reply.StatusCode != http.StatusOK {
		defer reply.Body.Close()
		text, _ := io.ReadAll(reply.Body) // whatever arrived is the best explanation there is
		return nil, errors.New(strings.TrimSpace(string(text)))
	}
	return reply.Body, nil
}
