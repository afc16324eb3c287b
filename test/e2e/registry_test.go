package e2e

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/rogpeppe/go-internal/testscript"
)

var registryLogin = &authn.Basic{Username: "user", Password: "sesame"}

// push REPOSITORY:TAG VERSION puts the test image in a registry on loopback, with
// VERSION in its environment, as the second of an index for two platforms. The first push starts
// that registry, and sets $REGISTRY. It admits only "user", with the password "sesame".
func push(ts *testscript.TestScript, _ bool, args []string) {
	if ts.Getenv("REGISTRY") == "" {
		handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if user, password, _ := r.BasicAuth(); user != registryLogin.Username || password != registryLogin.Password {
				w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			handler.ServeHTTP(w, r)
		}))
		ts.Defer(server.Close)
		ts.Setenv("REGISTRY", server.Listener.Addr().String())
	}
	ref, err := name.ParseReference(ts.Getenv("REGISTRY") + "/" + args[0])
	ts.Check(err)
	img, err := tarball.ImageFromPath(ts.Getenv("IMAGE_ARCHIVE"), nil)
	ts.Check(err)
	file, err := img.ConfigFile()
	ts.Check(err)
	var index v1.ImageIndex = empty.Index
	for _, variant := range []struct{ architecture, version string }{{"mips", "foreign"}, {file.Architecture, args[1]}} {
		config := file.DeepCopy()
		config.Architecture = variant.architecture
		config.Config.Env = append(config.Config.Env, "VERSION="+variant.version)
		member, err := mutate.ConfigFile(img, config)
		ts.Check(err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: member, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	ts.Check(remote.WriteIndex(ref, index, remote.WithAuth(registryLogin)))
}
