// Tinydb is the database server, and a client of the server in the same pod.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/yawl-dev/yawl/examples/operator/internal/tinydb"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "tinydb:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	password, err := os.ReadFile(filepath.Join(tinydb.SecretDir, tinydb.PasswordKey))
	if err != nil {
		return err
	}
	local := tinydb.Client{URL: fmt.Sprint("http://127.0.0.1:", tinydb.Port), Password: string(password)}
	switch {
	case len(args) == 1 && (args[0] == "primary" || args[0] == "replica"):
		return serve(ctx, &tinydb.Server{Password: local.Password, Replica: args[0] == "replica"})
	case len(args) == 2 && args[0] == "get":
		return local.Get(ctx, args[1], os.Stdout)
	case len(args) == 3 && args[0] == "put":
		return local.Put(ctx, args[1], strings.NewReader(args[2]))
	}
	return errors.New("usage: tinydb primary | replica | get KEY | put KEY VALUE")
}

// serve just stops when ctx ends: every write that was acknowledged is on disk.
func serve(ctx context.Context, s *tinydb.Server) error {
	config, err := os.ReadFile(filepath.Join(tinydb.ConfigDir, tinydb.ConfigFile))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(config, &s.Config); err != nil {
		return fmt.Errorf("%s: %w", tinydb.ConfigFile, err)
	}
	if s.Store, err = tinydb.Open(filepath.Join(tinydb.DataDir, "log")); err != nil {
		return err
	}
	if s.Replica {
		go tinydb.Client{URL: s.Config.Primary, Password: s.Password}.Follow(ctx, s.Store)
	}
	server := &http.Server{Addr: fmt.Sprint(":", tinydb.Port), Handler: s.Handler(), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
