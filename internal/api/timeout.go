package api

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/server/filters"
)

// replyTime is how long past a request's deadline its client has to take the answer.
const replyTime = 5 * time.Second

// endAtDeadline uses the library's filter, which takes a second goroutine, only for the requests that need one.
// The server's own have no client that could be slow, and the handler of a built-in write keeps the deadline itself.
func (c *chain) endAtDeadline(next http.Handler, isLong request.LongRunningRequestCheck) http.Handler {
	watched := filters.WithTimeoutForNonLongRunningRequests(next, isLong)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		deadline, has := r.Context().Deadline()
		isWrite := r.Method == http.MethodPost || r.Method == http.MethodPut
		switch {
		case !fromOutside(r):
			next.ServeHTTP(w, r)
		case has && isWrite && c.routes.Serves(r) && limitConnection(w, deadline) == nil:
			limited := *r
			limited.Body = timedBody{r.Body}
			next.ServeHTTP(w, &limited)
		default:
			watched.ServeHTTP(w, r)
		}
	})
}

func fromOutside(r *http.Request) bool { return r.TLS != nil }

func limitConnection(w http.ResponseWriter, deadline time.Time) error {
	connection := http.NewResponseController(w)
	return errors.Join(connection.SetReadDeadline(deadline), connection.SetWriteDeadline(deadline.Add(replyTime)))
}

type timedBody struct{ io.ReadCloser }

func (b timedBody) Read(data []byte) (int, error) {
	n, err := b.ReadCloser.Read(data)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = apierrors.NewTimeoutError("request did not complete within the allotted timeout", 0)
	}
	return n, err
}
