package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.uber.org/zap"

	"github.com/yawl-dev/yawl/internal/base/component"
)

const (
	// A member that stops answering is dropped after keepAlive + keepAliveTimeout. etcd refuses pings under 5 s apart, and gRPC under 10 s.
	keepAlive        = 10 * time.Second
	keepAliveTimeout = 3 * time.Second
	firstAnswer      = 2 * time.Second
)

// dial connects to an outside etcd, and waits until it answers.
func dial(ctx context.Context, config Config, status *component.Status) (backend, error) {
	c := clientv3.Config{
		Endpoints:         config.Endpoints,
		DialKeepAliveTime: keepAlive, DialKeepAliveTimeout: keepAliveTimeout,
		Logger: zap.NewNop(),
	}
	if config.CAFile != "" || config.CertFile != "" || config.KeyFile != "" {
		var err error
		files := transport.TLSInfo{TrustedCAFile: config.CAFile, CertFile: config.CertFile, KeyFile: config.KeyFile}
		if c.TLS, err = files.ClientConfig(); err != nil {
			return backend{}, fmt.Errorf("cannot use --etcd-cafile, --etcd-certfile and --etcd-keyfile: %w", err)
		}
	}
	client, err := clientv3.New(c)
	if err != nil {
		return backend{}, fmt.Errorf("cannot use --etcd: %w", err)
	}
	closeClient := func() { _ = client.Close() } // always reports the cancellation that it causes
	for {
		attempt, cancel := context.WithTimeout(ctx, firstAnswer)
		_, err := client.Get(attempt, healthKey)
		if err == nil {
			cancel()
			break
		}
		status.Waiting(fmt.Errorf("no answer from etcd at %s, so check that it runs and that the --etcd flags match it: %w",
			strings.Join(config.Endpoints, ","), err))
		<-attempt.Done()
		cancel()
		if ctx.Err() != nil {
			closeClient()
			return backend{}, ctx.Err()
		}
	}
	return backend{client: client, objects: kubernetes.Client{Client: client}, changes: outside{client}.changes, close: closeClient}, nil
}

type outside struct{ client *clientv3.Client }

func (o outside) changes(ctx context.Context, prefix string, after int64) iter.Seq2[batch, error] {
	return func(yield func(batch, error) bool) {
		// A member that is cut off from the others would otherwise keep the watch open, and silent.
		ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
		defer cancel()
		options := []clientv3.OpOption{clientv3.WithPrefix(), clientv3.WithRev(after + 1), clientv3.WithPrevKV(), clientv3.WithProgressNotify()}
		for reply := range o.client.Watch(ctx, prefix, options...) {
			next, err := batchOf(reply)
			if !yield(next, err) || err != nil {
				return
			}
		}
		yield(batch{}, errors.New("etcd has ended the watch"))
	}
}

func batchOf(reply clientv3.WatchResponse) (batch, error) {
	if err := reply.Err(); err != nil {
		return batch{}, err
	}
	next := batch{through: reply.Header.Revision}
	for _, e := range reply.Events {
		if e.PrevKv == nil && !e.IsCreate() {
			return batch{}, rpctypes.ErrCompacted
		}
		next.changes = append(next.changes, &change{string(e.Kv.Key), e.Kv.ModRevision, e.Kv.Value, e.PrevKv.GetValue()})
		// The header of a watch that is behind has a revision that the watch has not reached.
		next.through = e.Kv.ModRevision
	}
	return next, nil
}
