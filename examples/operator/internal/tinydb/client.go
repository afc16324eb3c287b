package tinydb

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"time"
)

// A Client talks to one server.
type Client struct{ URL, Password string }

// Get copies the value of key to w.
func (c Client) Get(ctx context.Context, key string, w io.Writer) error {
	return c.do(ctx, http.MethodGet, "/keys/"+url.PathEscape(key), nil, func(body io.Reader) error {
		_, err := io.Copy(w, body)
		return err
	})
}

// Put stores a value.
func (c Client) Put(ctx context.Context, key string, value io.Reader) error {
	return c.do(ctx, http.MethodPut, "/keys/"+url.PathEscape(key), value, func(io.Reader) error { return nil })
}

// Follow copies the server's writes into store until ctx ends, and outlasts the server's restarts.
func (c Client) Follow(ctx context.Context, store *Store) {
	for {
		from, _ := store.end()
		err := c.do(ctx, http.MethodGet, fmt.Sprint("/log?from=", from), nil, func(body io.Reader) error {
			for records := json.NewDecoder(body); ; {
				var r Record
				if err := records.Decode(&r); err != nil {
					return err
				}
				if err := store.Put(r); err != nil {
					return err
				}
			}
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
			slog.Info("connecting to the primary again", "after", err)
		}
	}
}

func (c Client) do(ctx context.Context, method, path string, body io.Reader, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, body)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.Password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1024)) // the status says enough without it
		return fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(reason))
	}
	return read(response.Body)
}
