package tinydb

import (
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func open(t *testing.T, path string) *Store {
	t.Helper()
	store, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func serve(t *testing.T, replica bool) (*Store, Client) {
	server := &Server{Store: open(t, filepath.Join(t.TempDir(), "log")), Config: Config{MaxValueBytes: 8}, Password: "secret", Replica: replica}
	running := httptest.NewServer(server.Handler())
	t.Cleanup(running.Close)
	return server.Store, Client{running.URL, server.Password}
}

func TestWritesSurviveACrashInTheMiddleOfOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(path, []byte(`{"key":"before","value":"MQ=="}`+"\n"+`{"key":"cut off in the middle of a long`), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := open(t, path).Put(Record{"after", []byte("1")}); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{"before", "after"} {
		if value, _ := open(t, path).Get(key); string(value) != "1" {
			t.Errorf("%s is %q", key, value)
		}
	}
}

func TestAReplicaGetsOldWritesAndNewOnes(t *testing.T) {
	_, primary := serve(t, false)
	store, replica := serve(t, true)
	ctx, stop := context.WithCancel(t.Context())
	var following sync.WaitGroup
	defer following.Wait()
	defer stop()

	for i, value := range []string{"old", "new"} {
		_, grown := store.end()
		if err := primary.Put(ctx, "a/key", strings.NewReader(value)); err != nil {
			t.Fatal(err)
		}
		if i == 0 {
			following.Go(func() { primary.Follow(ctx, store) })
		}
		<-grown
		var got strings.Builder
		if err := replica.Get(ctx, "a/key", &got); err != nil || got.String() != value {
			t.Errorf("got %q, %v, want %q", &got, err, value)
		}
	}
}

func TestRefusalsSayWhy(t *testing.T) {
	_, primary := serve(t, false)
	_, replica := serve(t, true)
	for want, err := range map[string]error{
		"wrong password":     Client{primary.URL, "guess"}.Put(t.Context(), "key", nil),
		"over maxValueBytes": primary.Put(t.Context(), "key", strings.NewReader("nine byte")),
		"this is a replica":  replica.Put(t.Context(), "key", nil),
		"no such key":        primary.Get(t.Context(), "other", nil),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
