package registry

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/emicklei/go-restful/v3"
)

func TestAShortcutLeadsWhereTheLibraryWould(t *testing.T) {
	const json, patch = "application/json", "application/merge-patch+json"
	var reached string
	service := new(restful.WebService).Path("/api/v1").Consumes(anyType).Produces(json)
	for _, path := range []string{"/pods", "/pods/{name}", "/pods/{name}/log", "/pods/{name}/proxy/{path:*}", "/watch/pods", "/watch/pods/{name}"} {
		to := func(method string) restful.RouteFunction {
			return func(*restful.Request, *restful.Response) { reached = method + " " + path }
		}
		service.Route(service.GET(path).To(to("GET")))
		service.Route(service.PATCH(path).Consumes(patch).To(to("PATCH")))
	}
	library := restful.NewContainer().Add(service)
	shortcuts := shortcutsTo(service)

	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	taken := 0
	for range 20_000 {
		path := []string{"/api/v1", pick("pods", "watch")}
		for range random.IntN(4) {
			path = append(path, pick("pods", "watch", "log", "proxy", "web", ""))
		}
		r := httptest.NewRequest(pick(http.MethodGet, http.MethodPatch, http.MethodPut), strings.Join(path, "/"), nil)
		r.Header.Set("Content-Type", pick("", json, patch, patch+"; charset=utf-8"))
		r.Header.Set("Accept", pick("", anyType, json, json+";as=Table,text/html", "text/html", "text/html, "+json, ";q=1"))
		for _, s := range shortcuts {
			if !s.fits(r, segmentsOf(r.URL.Path)) {
				continue
			}
			taken++
			s.serve(nil, nil)
			got := reached
			reached = "no route"
			library.Dispatch(httptest.NewRecorder(), r)
			if got != reached {
				t.Fatalf("%s %s with %v: the shortcut leads to %s, the library to %s", r.Method, r.URL.Path, r.Header, got, reached)
			}
		}
	}
	if taken < 1000 {
		t.Errorf("only %d requests took a shortcut", taken)
	}
}
