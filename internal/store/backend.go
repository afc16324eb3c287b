package store

import (
	"context"
	"iter"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
)

// A backend is an etcd, embedded or outside.
type backend struct {
	client *clientv3.Client
	// objects is the part of the client that the API server uses.
	objects kubernetes.Interface
	// changes yields what happens below a prefix after a revision, and ends only with an error.
	changes func(ctx context.Context, prefix string, after int64) iter.Seq2[batch, error]
	// defragment rewrites an embedded etcd's database. Through the in-process client, etcd would panic.
	defragment func() error
	// failed reports that an embedded etcd has stopped.
	failed <-chan struct{}
	close  func()
}

// A batch has the changes of whole revisions, so that no watch ever stops in the middle of one. It may have none.
type batch struct {
	changes []*change
	through int64
}

// A change is one write to one key, still encoded.
type change struct {
	key      string
	revision int64
	// value is nil after a deletion, and previous before a creation.
	value, previous []byte
}

func (c *change) size() int { return len(c.key) + len(c.value) + len(c.previous) }

func (b backend) revision(ctx context.Context) (int64, error) {
	reply, err := b.client.Get(ctx, healthKey)
	if err != nil {
		return 0, err
	}
	return reply.Header.Revision, nil
}

// keys is one key, or with a slash at its end all that are below it.
type keys string

func (k keys) isPrefix() bool { return strings.HasSuffix(string(k), "/") }

func (k keys) has(key string) bool {
	return key == string(k) || k.isPrefix() && strings.HasPrefix(key, string(k))
}

// etcd limits a page by its number of keys, so each page is sized by the values in the one before.
const (
	firstPage, largestPage = 16, 256
	pageBytes              = 4 << 20
)

// read yields the keys as they were at a revision, in order, and holds few of them at a time.
func (b backend) read(ctx context.Context, k keys, revision int64) iter.Seq2[*mvccpb.KeyValue, error] {
	end := ""
	if k.isPrefix() {
		end = clientv3.GetPrefixRangeEnd(string(k))
	}
	return func(yield func(*mvccpb.KeyValue, error) bool) {
		from, limit := string(k), firstPage
		for {
			page, err := b.client.Get(ctx, from, clientv3.WithRange(end), clientv3.WithRev(revision), clientv3.WithLimit(int64(limit)))
			if err != nil {
				yield(nil, err)
				return
			}
			largest := 1
			for _, kv := range page.Kvs {
				if !yield(kv, nil) {
					return
				}
				from, largest = string(kv.Key)+"\x00", max(largest, len(kv.Value))
			}
			if !page.More {
				return
			}
			limit = min(2*limit, largestPage, 1+pageBytes/largest)
		}
	}
}
