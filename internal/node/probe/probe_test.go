package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func portOf(l net.Listener) int32 { return int32(l.Addr().(*net.TCPAddr).Port) }

func serveGRPC(t *testing.T, service *health.Server) int32 {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	if service != nil {
		healthv1.RegisterHealthServer(server, service)
	}
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Stop)
	return portOf(l)
}

func TestChecks(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/ok", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/picky", func(w http.ResponseWriter, r *http.Request) {
		if r.Host != "app.test" || r.URL.RawQuery != "deep=1" || r.Header["Accept"] != nil || !strings.HasPrefix(r.UserAgent(), "kube-probe/") {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	mux.Handle("/near", http.RedirectHandler("/missing", http.StatusFound))
	mux.Handle("/far", http.RedirectHandler("http://localhost:1/", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	plain, secure, closed := httptest.NewServer(mux), httptest.NewTLSServer(mux), httptest.NewServer(mux)
	defer plain.Close()
	defer secure.Close()
	service := health.NewServer()
	service.SetServingStatus("sick", healthv1.HealthCheckResponse_NOT_SERVING)
	healthy, bare := serveGRPC(t, service), serveGRPC(t, nil)
	closed.Close()

	target := Target{IP: "127.0.0.1", Ports: []corev1.ContainerPort{
		{Name: "plain", ContainerPort: portOf(plain.Listener)},
		{Name: "secure", ContainerPort: portOf(secure.Listener)},
		{Name: "closed", ContainerPort: portOf(closed.Listener)},
	}}
	get := func(scheme corev1.URIScheme, port, path string, headers ...corev1.HTTPHeader) corev1.ProbeHandler {
		return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Scheme: scheme, Port: intstr.FromString(port), Path: path, HTTPHeaders: headers}}
	}
	connect := func(port string) corev1.ProbeHandler {
		return corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromString(port)}}
	}
	call := func(port int32, service string) corev1.ProbeHandler {
		return corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: port, Service: &service}}
	}
	for name, test := range map[string]struct {
		handler corev1.ProbeHandler
		want    result
	}{
		"HTTP":               {get("HTTP", "plain", "ok"), result{}},
		"HTTPS":              {get("HTTPS", "secure", "/ok"), result{}},
		"headers and query":  {get("HTTP", "plain", "/picky?deep=1", corev1.HTTPHeader{Name: "host", Value: "app.test"}, corev1.HTTPHeader{Name: "Accept"}), result{}},
		"a host in the path": {get("HTTP", "plain", "//localhost:1/ok"), result{}},
		"redirect nearby":    {get("HTTP", "plain", "/near"), result{failed, "HTTP probe failed with statuscode: 404"}},
		"redirect away":      {get("HTTP", "plain", "/far"), result{warned, "Probe terminated redirects"}},
		"redirect loop":      {get("HTTP", "plain", "/loop"), result{failed, "stopped after 10 redirects"}},
		"wrong scheme":       {get("HTTPS", "plain", "/ok"), result{failed, "server gave HTTP response to HTTPS client"}},
		"HTTP timeout":       {get("HTTP", "plain", "/slow"), result{failed, "Client.Timeout exceeded"}},
		"unknown port":       {get("HTTP", "web", "/"), result{errored, `no port named "web"`}},
		"TCP":                {connect("plain"), result{}},
		"TCP refused":        {connect("closed"), result{failed, "connect: connection refused"}},
		"gRPC":               {call(healthy, ""), result{}},
		"gRPC not serving":   {call(healthy, "sick"), result{failed, `service unhealthy (responded with "NOT_SERVING")`}},
		"gRPC no health":     {call(bare, ""), result{failed, "does not implement the grpc health protocol"}},
		"gRPC timeout":       {call(portOf(closed.Listener), ""), result{failed, "timeout: failed to connect service"}},
	} {
		t.Run(name, func(t *testing.T) {
			probe := &corev1.Probe{ProbeHandler: test.handler, TimeoutSeconds: 60}
			if strings.HasSuffix(name, "timeout") {
				probe.TimeoutSeconds = 1
			}
			if got := check(t.Context(), probe, target); got.outcome != test.want.outcome || !strings.Contains(got.message, test.want.message) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}

	if err := HTTPHook(t.Context(), get("HTTPS", "plain", "/missing").HTTPGet, target); err != nil {
		t.Errorf("a hook that got a reply: %v", err)
	}
	if HTTPHook(t.Context(), get("HTTP", "closed", "/").HTTPGet, target) == nil {
		t.Error("a hook that got no reply succeeded")
	}
}

func TestTiming(t *testing.T) {
	for _, test := range []struct {
		name    string
		kind    Kind
		probe   corev1.Probe
		passing bool
		// results has a letter for each run of the command: pass, fail, error, timeout, slow runtime. The last one repeats.
		results string
		want    []string
	}{
		{name: "ready at once", kind: Readiness, results: "p", want: []string{"0s true"}},
		{name: "the runtime's time does not count", kind: Readiness, results: "sp", want: []string{"5s true"}},
		{name: "ready in its first second", kind: Readiness, results: "fp", want: []string{"1s true"}},
		{name: "delay and success threshold", kind: Readiness, probe: corev1.Probe{InitialDelaySeconds: 3, SuccessThreshold: 2}, results: "pfpp",
			want: []string{"13s Readiness probe failed: no", "33s true"}},
		{name: "adopted, then failing", kind: Readiness, passing: true, results: "ffp",
			want: []string{"0s Readiness probe failed: no", "10s Readiness probe failed: no", "10s false", "20s true"}},
		{name: "a startup has its whole budget", kind: Startup, results: "f",
			want: []string{"10s Startup probe failed: no", "20s Startup probe failed: no", "20s false"}},
		{name: "started", kind: Startup, results: "fpf", want: []string{"10s true"}},
		{name: "a success resets the count, and an error does not count", kind: Liveness, results: "fpfet", want: []string{
			"10s Liveness probe failed: no", "30s Liveness probe failed: no",
			"40s Liveness probe errored and resulted in unknown state: no runtime",
			`51s Liveness probe failed: command timed out: "check it" timed out after 1s`, "51s false"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				probe, results, started := test.probe, test.results, time.Now()
				probe.Exec = &corev1.ExecAction{Command: []string{"check", "it"}}
				probe.FailureThreshold, probe.SuccessThreshold = 2, max(1, probe.SuccessThreshold)
				var got []string
				note := func(what string) { got = append(got, fmt.Sprint(time.Since(started), " ", what)) }
				exec := func(ctx context.Context, _ []string, running func()) ([]byte, int, error) {
					letter := results[0]
					if len(results) > 1 {
						results = results[1:]
					}
					if letter == 's' {
						time.Sleep(5 * time.Second)
					}
					running()
					switch letter {
					case 'f':
						return []byte("no"), 1, nil
					case 'e':
						return nil, 0, errors.New("no runtime")
					case 't':
						<-ctx.Done()
						return nil, 137, nil
					}
					return nil, 0, ctx.Err()
				}
				Run(ctx, Worker{
					Kind: test.kind, Probe: &probe, Target: Target{Exec: exec}, Started: started, Passing: test.passing,
					Verdict: func(ok bool) { note(fmt.Sprint(ok)) },
					Event:   func(_, message string) { note(message) },
				})
				if !slices.Equal(got, test.want) {
					t.Errorf("got  %q\nwant %q", got, test.want)
				}
			})
		})
	}
}
