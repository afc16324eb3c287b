package store

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"path/filepath"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy/adapter"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/raft/v3/raftpb"
)

const (
	// quota is the largest that the embedded database may grow.
	quota = 8 << 30
	// logSegment replaces etcd's 64 MB, of which it keeps two allocated even when empty.
	logSegment = 4 << 20
)

var setLogSegment = sync.OnceFunc(func() { wal.SegmentSizeBytes = logSegment })

// embedded starts an etcd that listens nowhere: its client calls it directly.
func embedded(ctx context.Context, config Config, log *slog.Logger) (backend, error) {
	if err := Inspect(config.Dir, config.Used); err != nil {
		return backend{}, err
	}
	if config.Used && needSpace(config.Dir, 2*reserve) != nil {
		if err := trimDatabase(config.Dir); err != nil {
			return backend{}, err
		}
	}
	if err := releaseRoom(config.Dir); err != nil {
		return backend{}, err
	}
	if err := needSpace(filepath.Dir(config.Dir), neededToStart(config.Dir, config.Used)); err != nil {
		return backend{}, err
	}
	setLogSegment()
	c := embed.NewConfig()
	c.Name = "yawl"
	c.InitialCluster = c.InitialClusterFromName(c.Name)
	c.Dir = config.Dir
	c.ListenPeerUrls, c.ListenClientUrls = nil, nil
	c.UnsafeNoFsync = config.NoSync
	c.QuotaBackendBytes = quota
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(etcdLogger(log))
	// A lone member needs no heartbeat, and a slow one costs no idle CPU. See campaign.
	c.TickMs, c.ElectionMs = 2000, 10000
	// The guard asks for checkpoints, when the disk has room for one. All that a start
	// replays must stay in memory: raft panics if it campaigns while some of it is gone.
	c.SnapshotCount, c.SnapshotCatchUpEntries = math.MaxInt64, math.MaxInt64
	// A write is safe once it is in the log. Committing the database too is for reads and starts, and costs two more fsyncs.
	c.BackendBatchInterval, c.BackendBatchLimit = time.Second, 1000
	c.MaxWalFiles, c.MaxSnapFiles = 2, 2

	etcd, err := embed.StartEtcd(c)
	if err != nil {
		return backend{}, fmt.Errorf("opening %s: %w", config.Dir, err)
	}
	server := etcd.Server
	if err := campaign(ctx, server); err != nil {
		etcd.Close()
		return backend{}, err
	}
	// Entries are kept for followers, which this member never has.
	server.Cfg.SnapshotCatchUpEntries = 1
	client := v3client.New(server)
	writes := &guard{
		KVClient:   adapter.KvServerToKvClient(v3rpc.NewQuotaKVServer(server)),
		checkpoint: func() { checkpoint(server) }, commit: server.Backend().ForceCommit, synced: !config.NoSync,
		room: &room{dir: config.Dir, databaseSize: server.Backend().Size},
	}
	if !config.NoSync || config.Reopened {
		// A start with no checkpoint at all drops the first entry as it replays, however many are kept.
		writes.writes = checkpointWrites
	}
	client.KV = clientv3.NewKVFromKVClient(writes, client)
	return backend{
		client:     client,
		objects:    directPuts{kubernetes.Client{Client: client}, writes},
		changes:    database{server}.changes,
		defragment: func() error { return writes.rewrite(server.Defragment) },
		failed:     server.StopNotify(),
		close: func() {
			_ = client.Close() // always reports the cancellation that it causes
			etcd.Close()
		},
	}, nil
}

// checkpoint sets a flag that etcd reads without a lock. A request that it misses is made good by the next.
//
//go:norace
func checkpoint(server *etcdserver.EtcdServer) { server.ForceSnapshot() }

// campaign makes the member leader now, instead of after an election time-out.
// Raft ignores the order until the member has applied its own configuration, so it is repeated.
func campaign(ctx context.Context, server *etcdserver.EtcdServer) error {
	id := uint64(server.MemberID())
	again := time.NewTicker(time.Millisecond)
	defer again.Stop()
	for {
		if err := server.Process(ctx, &raftpb.Message{Type: raftpb.MsgTimeoutNow.Enum(), From: &id, To: &id}); err != nil {
			return fmt.Errorf("electing etcd: %w", err)
		}
		select {
		case <-server.ReadyNotify():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-again.C:
		}
	}
}
