package registry

import (
	"net/http"
	"slices"
	"strings"

	"github.com/emicklei/go-restful/v3"
)

// A shortcut is what is worth keeping of a route. The library's own also has its documentation and a
// compiled pattern that is never used, which for a few busy resources come to a fifth of the heap.
type shortcut struct {
	method string
	// segments has "" for a name or a namespace.
	segments           []string
	consumes, produces []string
	serve              restful.RouteFunction
}

// shortcutsTo leaves out the routes that take a further path, as a proxy does.
func shortcutsTo(service *restful.WebService) (shortcuts []shortcut) {
	for _, route := range service.Routes() {
		if strings.HasSuffix(route.Path, "*}") {
			continue
		}
		segments := segmentsOf(route.Path)
		for i, segment := range segments {
			if strings.HasPrefix(segment, "{") {
				segments[i] = ""
			}
		}
		shortcuts = append(shortcuts, shortcut{route.Method, segments, route.Consumes, route.Produces, route.Function})
	}
	return shortcuts
}

func segmentsOf(path string) []string { return strings.Split(strings.TrimPrefix(path, "/"), "/") }

// fits is true only where the library would choose this route too. All that is unusual is left to the library.
func (s *shortcut) fits(r *http.Request, segments []string) bool {
	sameOrName := func(want, have string) bool { return have != "" && (want == have || want == "") }
	if r.Method != s.method {
		return false
	}
	accept, _, _ := strings.Cut(r.Header.Get("Accept"), ",")
	accept, _, _ = strings.Cut(accept, ";")
	return slices.EqualFunc(s.segments, segments, sameOrName) &&
		takes(s.consumes, r.Header.Get("Content-Type")) &&
		(r.Header.Get("Accept") == "" || accept == anyType || takes(s.produces, accept))
}

const anyType = "*/*"

func takes(types []string, wanted string) bool {
	return slices.Contains(types, anyType) || slices.Contains(types, wanted)
}
