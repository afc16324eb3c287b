// Operator is the operator's program, as deploy/operator.yaml runs it.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/yawl-dev/yawl/examples/operator"
	"github.com/yawl-dev/yawl/examples/operator/internal/webhook"
)

func main() {
	image := flag.String("image", "", "the image that has the tinydb server")
	namespace := flag.String("namespace", "", "the operator's own namespace")
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil)))
	if err := run(ctrl.SetupSignalHandler(), *image, *namespace); err != nil {
		fmt.Fprintln(os.Stderr, "operator:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, image, namespace string) error {
	if image == "" || namespace == "" {
		return errors.New("both -image and -namespace are needed")
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	direct, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	certificate, err := webhook.Certificate(ctx, direct, namespace)
	if err != nil {
		return fmt.Errorf("set up the webhook's certificate: %w", err)
	}
	serve := func(c *tls.Config) {
		c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &certificate, nil }
	}

	// Every pod serves the webhook, and the one that holds the lease reconciles.
	manager, err := operator.NewManager(config, image, ctrl.Options{
		LeaderElection:                true,
		LeaderElectionID:              "tinydb-operator",
		LeaderElectionNamespace:       namespace,
		LeaderElectionReleaseOnCancel: true,
		HealthProbeBindAddress:        ":8081",
		WebhookServer:                 ctrlwebhook.NewServer(ctrlwebhook.Options{TLSOpts: []func(*tls.Config){serve}}),
	})
	if err != nil {
		return err
	}
	return manager.Start(ctx)
}
