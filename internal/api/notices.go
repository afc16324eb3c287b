package api

import (
	"net/http"
	"strings"
	"sync"

	"k8s.io/apiserver/pkg/warning"
)

// withNotices warns the first client of the API. Whoever runs a test sees its client's log, but seldom the server's.
func withNotices(api http.Handler, notices []string) http.Handler {
	if len(notices) == 0 {
		return api
	}
	var once sync.Once
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fromOutside(r) && strings.HasPrefix(r.URL.Path, "/api") {
			once.Do(func() {
				for _, notice := range notices {
					warning.AddWarning(r.Context(), "", notice)
				}
			})
		}
		api.ServeHTTP(w, r)
	})
}
