// Package loopback carries requests from the server's own components to its
// handler, through every filter but without a socket or TLS.
package loopback

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
)

// A Transport is an http.RoundTripper. Requests wait until it has a handler.
type Transport struct {
	serving chan struct{}
	handler http.Handler
}

// New returns a Transport with no handler yet.
func New() *Transport { return &Transport{serving: make(chan struct{})} }

// Serve sends all requests to handler. It is called once.
func (t *Transport) Serve(handler http.Handler) {
	t.handler = handler
	close(t.serving)
}

// RoundTrip returns when the handler has ended, or has flushed the start of a stream.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	caller := request.Context()
	select {
	case <-t.serving:
	case <-caller.Done():
		return nil, caller.Err()
	}

	// The caller may itself be serving a request, whose user and audit record must not carry over.
	ctx, cancel := context.WithCancel(context.Background())
	received := request.Clone(ctx)
	received.RequestURI = received.URL.RequestURI()
	received.URL.Scheme, received.URL.Host = "", ""
	received.RemoteAddr = "127.0.0.1:0"
	if received.Body == nil {
		received.Body = http.NoBody
	}

	w := &writer{ctx: ctx, cancel: cancel, header: http.Header{}, reply: make(chan *http.Response, 1)}
	w.streamOut, w.streamIn = io.Pipe()
	unhook := context.AfterFunc(caller, func() {
		cancel()
		w.streamIn.CloseWithError(caller.Err())
	})
	go func() {
		defer cancel()
		defer unhook()
		defer w.finish()
		t.handler.ServeHTTP(w, received)
	}()

	select {
	case reply := <-w.reply:
		if reply == nil {
			return nil, errAborted
		}
		reply.Request = request
		return reply, nil
	case <-caller.Done():
		return nil, caller.Err()
	}
}

var errAborted = errors.New("the server aborted the request")

// writer collects a whole reply, unless the handler flushes: then it hands over a stream.
type writer struct {
	ctx    context.Context
	cancel context.CancelFunc
	reply  chan *http.Response

	header  http.Header
	status  int
	pending bytes.Buffer

	streaming bool
	streamIn  *io.PipeWriter
	streamOut *io.PipeReader

	gone     chan bool
	goneOnce sync.Once
}

func (w *writer) Header() http.Header { return w.header }

func (w *writer) WriteHeader(status int) {
	if w.status == 0 {
		w.status = status
	}
}

func (w *writer) Write(data []byte) (int, error) {
	if w.streaming {
		return w.streamIn.Write(data)
	}
	return w.pending.Write(data)
}

func (w *writer) Flush() {
	if !w.streaming {
		w.streaming = true
		w.send(stream{io.MultiReader(&w.pending, w.streamOut), w})
	}
}

// CloseNotify is here because the server's filters keep Flush only on a writer that has both.
func (w *writer) CloseNotify() <-chan bool {
	w.goneOnce.Do(func() {
		w.gone = make(chan bool)
		context.AfterFunc(w.ctx, func() { close(w.gone) })
	})
	return w.gone
}

// finish is deferred around the handler. As in net/http, a panic ends only its own request.
func (w *writer) finish() {
	aborted := recover() != nil
	switch {
	case w.streaming && aborted:
		w.streamIn.CloseWithError(errAborted)
	case w.streaming:
		_ = w.streamIn.Close()
	case aborted:
		close(w.reply)
	default:
		w.send(io.NopCloser(&w.pending))
	}
}

func (w *writer) send(body io.ReadCloser) {
	w.WriteHeader(http.StatusOK)
	w.reply <- &http.Response{
		StatusCode: w.status, Status: fmt.Sprint(w.status, " ", http.StatusText(w.status)),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: w.header.Clone(), Body: body, ContentLength: -1,
	}
}

type stream struct {
	io.Reader
	from *writer
}

func (s stream) Close() error {
	s.from.cancel()
	// Readers of a watch take the end of the stream, unlike a closed pipe, as no error.
	return s.from.streamIn.Close()
}
