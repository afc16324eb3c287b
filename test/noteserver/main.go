// Noteserver is an aggregated API server that keeps notes.example.com/v1 Notes in memory.
//
// It runs in a pod, and leaves authentication and authorization to the cluster
// as any server built on k8s.io/apiserver does.
package main

import (
	"log"
	"net"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/util/compatibility"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config := server.NewConfig(serializer.NewCodecFactory(scheme))
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	config.EnableDiscovery = false // its /apis would be empty, and the cluster would believe that

	serving := options.NewSecureServingOptions().WithLoopback()
	serving.BindPort, serving.ServerCert.CertDirectory = 6443, ""
	if err := serving.MaybeDefaultWithSelfSignedCerts("localhost", nil, []net.IP{net.IPv4(127, 0, 0, 1)}); err != nil {
		return err
	}
	if err := serving.ApplyTo(&config.SecureServing, &config.LoopbackClientConfig); err != nil {
		return err
	}
	if err := options.NewDelegatingAuthenticationOptions().ApplyTo(&config.Authentication, config.SecureServing, nil); err != nil {
		return err
	}
	if err := options.NewDelegatingAuthorizationOptions().ApplyTo(&config.Authorization); err != nil {
		return err
	}
	s, err := config.Complete(nil).New("notes", server.NewEmptyDelegate())
	if err != nil {
		return err
	}
	s.Handler.NonGoRestfulMux.HandlePrefix("/apis/notes.example.com/", newNotes())
	return s.PrepareRun().RunWithContext(server.SetupSignalContext())
}
