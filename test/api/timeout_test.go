package api

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/yawl-dev/yawl/yawltest"
)

func TestABodyThatStallsGetsATimeOut(t *testing.T) {
	t.Parallel()
	_, config := yawltest.Start(t)
	for _, protocol := range []string{"http/1.1", "h2"} {
		config := rest.CopyConfig(config)
		config.NextProtos = []string{protocol}
		client, err := rest.HTTPClientFor(config)
		check(t, err)
		create := func(query string, body io.Reader) int {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, config.Host+"/api/v1/namespaces/default/configmaps"+query, body)
			check(t, err)
			reply, err := client.Do(request)
			check(t, err)
			check(t, reply.Body.Close())
			return reply.StatusCode
		}
		stalled, never := io.Pipe()
		defer never.Close()
		if got := create("?timeout=200ms", stalled); got != http.StatusGatewayTimeout {
			t.Errorf("%s: a body that stalls gets status %d", protocol, got)
		}
		if got := create("", strings.NewReader(`{"metadata": {"generateName": "after-"}}`)); got != http.StatusCreated {
			t.Errorf("%s: the next write gets status %d", protocol, got)
		}
	}
}

func TestTheDeadlineOfAWriteEndsWithIt(t *testing.T) {
	t.Parallel()
	_, config := yawltest.Start(t)
	config = rest.CopyConfig(config)
	config.NextProtos = []string{"http/1.1"}
	client, err := rest.HTTPClientFor(config)
	check(t, err)
	maps := config.Host + "/api/v1/namespaces/kube-public/configmaps"
	for _, step := range []struct{ method, query, body, want string }{
		{http.MethodPost, "?timeout=1s", `{"metadata": {"name": "brief"}}`, `"name":"brief"`},
		// This uses the same connection, and the server ends it after that deadline and the time for a reply.
		{http.MethodGet, "?watch=1&timeoutSeconds=7", "", `"type":"ADDED"`},
	} {
		request, err := http.NewRequestWithContext(t.Context(), step.method, maps+step.query, strings.NewReader(step.body))
		check(t, err)
		reply, err := client.Do(request)
		check(t, err)
		text, err := io.ReadAll(reply.Body)
		check(t, reply.Body.Close())
		if err != nil || !strings.Contains(string(text), step.want) {
			t.Errorf("%s: got %v and %s", step.method, err, text)
		}
	}
}
