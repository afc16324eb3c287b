//go:build linux

package stream

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/apis/apiserver"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/authenticatorfactory"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"

	"github.com/yawl-dev/yawl/internal/cluster/pki"
)

// access is what a path demands: the verb, on any one of these subresources of the Node.
type access struct {
	verb         string
	subresources []string
}

func reads(subresources ...string) access { return access{"get", subresources} }

// enters is for the ways into a container. The verb does not follow the method,
// because a WebSocket begins with GET, and leave to read is not leave to run commands.
var enters = access{"create", []string{"proxy"}}

// A guard lets the API server decide who a caller is and what it may do.
type guard struct {
	node          string
	log           *slog.Logger
	authenticator authenticator.Request
	// authorizer is made when first needed, since it brings a CEL compiler with it.
	authorizer func() (authorizer.Authorizer, error)
}

func newGuard(config Config) (*guard, error) {
	authorities, err := dynamiccertificates.NewStaticCAContent("client-ca", config.ClientCA)
	if err != nil {
		return nil, fmt.Errorf("read the authority of client certificates: %w", err)
	}
	g := &guard{node: config.Node, log: config.Log}
	retries := &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Steps: 3}
	g.authenticator, _, err = authenticatorfactory.DelegatingAuthenticatorConfig{
		Anonymous:                          &apiserver.AnonymousAuthConfig{Enabled: false},
		ClientCertificateCAContentProvider: authorities,
		TokenAccessReviewClient:            config.Client.AuthenticationV1(),
		TokenAccessReviewTimeout:           10 * time.Second,
		WebhookRetryBackoff:                retries,
		CacheTTL:                           10 * time.Second,
	}.New()
	if err != nil {
		return nil, err
	}
	g.authorizer = sync.OnceValues(authorizerfactory.DelegatingAuthorizerConfig{
		SubjectAccessReviewClient: config.Client.AuthorizationV1(),
		WebhookRetryBackoff:       retries,
		AllowCacheTTL:             10 * time.Second,
	}.New)
	return g, nil
}

func (g *guard) protect(need access, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, ok, _ := g.authenticator.AuthenticateRequest(r)
		if !ok {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		asked := fmt.Sprintf("(user=%s, verb=%s, resource=nodes, subresource(s)=%v)", caller.User.GetName(), need.verb, need.subresources)
		switch allowed, err := g.allows(r.Context(), caller.User, need); {
		case allowed:
			next.ServeHTTP(w, r)
		case err != nil:
			g.log.Warn("cannot review a caller's access to the node", "error", err)
			http.Error(w, "Authorization error "+asked, http.StatusInternalServerError)
		default:
			http.Error(w, "Forbidden "+asked, http.StatusForbidden)
		}
	})
}

func (g *guard) allows(ctx context.Context, caller user.Info, need access) (bool, error) {
	// The API server has authorized its own caller, and is the one we would ask.
	if caller.GetName() == pki.NodeClientUser {
		return true, nil
	}
	reviews, err := g.authorizer()
	if err != nil {
		return false, err
	}
	for _, subresource := range need.subresources {
		decision, _, err := reviews.Authorize(ctx, authorizer.AttributesRecord{
			User: caller, Verb: need.verb, ResourceRequest: true,
			APIVersion: "v1", Resource: "nodes", Subresource: subresource, Name: g.node,
		})
		if decision == authorizer.DecisionAllow || err != nil {
			return decision == authorizer.DecisionAllow, err
		}
	}
	return false, nil
}
