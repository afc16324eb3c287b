package tinydb

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"unicode/utf8"
)

// A Server serves a Store:
//
//	GET /keys/KEY     a value
//	PUT /keys/KEY     a new value, on the primary
//	GET /log?from=N   the log from byte N, and each record as it is added
//	GET /healthz      needs no password
type Server struct {
	Store    *Store
	Config   Config
	Password string
	Replica  bool
}

// Handler returns the server's routes.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /keys/{key}", s.guarded(s.get))
	mux.HandleFunc("PUT /keys/{key}", s.guarded(s.put))
	mux.HandleFunc("GET /log", s.guarded(s.streamLog))
	return mux
}

func (s *Server) guarded(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.Password)) != 1 {
			http.Error(w, "wrong password", http.StatusUnauthorized)
			return
		}
		handle(w, r)
	}
}

func (s *Server) get(w http.ResponseWriter, r *http.Request) {
	value, ok := s.Store.Get(r.PathValue("key"))
	if !ok {
		http.Error(w, "no such key", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(value) // a client that left needs no answer
}

func (s *Server) put(w http.ResponseWriter, r *http.Request) {
	key := r.PathValue("key")
	value, err := io.ReadAll(http.MaxBytesReader(w, r.Body, s.Config.MaxValueBytes))
	switch {
	case s.Replica:
		http.Error(w, "this is a replica: write to "+s.Config.Primary, http.StatusMethodNotAllowed)
	case !utf8.ValidString(key):
		http.Error(w, "a key must be UTF-8", http.StatusBadRequest)
	case errors.As(err, new(*http.MaxBytesError)):
		http.Error(w, fmt.Sprintf("the value is over maxValueBytes, which is %d", s.Config.MaxValueBytes), http.StatusRequestEntityTooLarge)
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		if err := s.Store.Put(Record{key, value}); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

func (s *Server) streamLog(w http.ResponseWriter, r *http.Request) {
	from, err := strconv.ParseInt(r.FormValue("from"), 10, 64)
	if end, _ := s.Store.end(); err != nil || from < 0 || from > end {
		http.Error(w, fmt.Sprintf("from must be between 0 and %d", end), http.StatusBadRequest)
		return
	}
	for {
		end, grown := s.Store.end()
		if _, err := io.Copy(w, io.NewSectionReader(s.Store.log, from, end-from)); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-grown:
			from = end
		case <-r.Context().Done():
			return
		}
	}
}
