package store

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

const (
	// smallWrite is the most that one write may add on a full disk.
	smallWrite = 256 << 10
	// etcd holds the log since its last checkpoint in memory, and replays it at a start.
	checkpointWrites, checkpointBytes = 2000, 8 << 20
	// The log is filled ahead this long after a checkpoint, of which a start makes one.
	fillDelay = time.Second
	// A look at the disk that finds ample space holds for lookLife, or until smallWrite bytes have come.
	ample, lookLife = 1 << 30, 20 * time.Millisecond
)

// freeing is what gets written on the way from a deleted claim to a removed folder.
var freeing = []string{"pods/", "persistentvolumeclaims/", "persistentvolumes/", "namespaces/", "nodes/", "coordination.k8s.io/leases/"}

// A guard stands before the embedded etcd, which ends the process at the first write that fails.
// On a full disk it refuses new objects, and lets deletes and updates live on the room that
// was set aside. All that yawl writes to an embedded etcd is a transaction.
type guard struct {
	pb.KVClient
	// checkpoint makes etcd drop its log so far, from memory and from disk. That takes a new file.
	checkpoint func()
	// commit brings the database up to date, so that its size leaves out no write that was accepted.
	commit func()
	// synced says that each write waits for an fsync.
	synced bool

	mu   sync.Mutex
	room *room
	// writes and bytes are counted since the last checkpoint.
	writes, bytes int
	// ampleAt is the time of the last look that found ample space, and unseen is what has come since.
	ampleAt time.Time
	unseen  int
}

// A write is what a transaction would do.
type write struct {
	bytes          int
	creates, frees bool
}

func (g *guard) admit(w write) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	full, ready, err := g.look(w)
	if err != nil {
		return err
	}
	if full && (!ready || w.creates || w.bytes > smallWrite || !w.frees && !g.room.plenty()) {
		return errNoSpace()
	}
	g.writes++
	g.bytes += w.bytes
	due := g.writes >= checkpointWrites || g.bytes >= checkpointBytes
	if due && !full {
		g.checkpoint()
		if small := g.bytes < checkpointBytes; small && g.synced { // Large writes would gain nothing, and be written twice.
			time.AfterFunc(fillDelay, g.room.fillLog)
		}
		g.writes, g.bytes = 0, 0
	}
	return nil
}

// look reports whether the disk is full, and whether the write would find its blocks allocated.
func (g *guard) look(w write) (full, ready bool, err error) {
	g.unseen += w.bytes
	if g.unseen < smallWrite && time.Since(g.ampleAt) < lookLife {
		return false, true, nil
	}
	free, err := freeSpace(g.room.dir)
	if err != nil {
		return false, false, err
	}
	full = free < reserve
	if full {
		g.commit()
	}
	ready = g.room.prepare()
	if ready && free >= ample {
		g.ampleAt, g.unseen = time.Now(), 0
	}
	return full, ready, nil
}

// rewrite calls defragment, whose new file has none of the blocks that were claimed for the old one.
func (g *guard) rewrite(defragment func() error) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.room.claimed, g.ampleAt = 0, time.Time{}
	return defragment()
}

// Range does not ask raft whether this member still leads, since it is the only one.
func (g *guard) Range(ctx context.Context, request *pb.RangeRequest, options ...grpc.CallOption) (*pb.RangeResponse, error) {
	request.Serializable = true
	return g.KVClient.Range(ctx, request, options...)
}

func (g *guard) Txn(ctx context.Context, request *pb.TxnRequest, options ...grpc.CallOption) (*pb.TxnResponse, error) {
	if err := g.admit(writeOf(request)); err != nil {
		return nil, err
	}
	return g.KVClient.Txn(ctx, request, options...)
}

func writeOf(request *pb.TxnRequest) write {
	w := write{creates: slices.ContainsFunc(request.Compare, wantsAbsence)}
	for _, op := range request.Success {
		put := op.GetRequestPut()
		isOf := func(resource string) bool { return bytes.HasPrefix(put.GetKey(), []byte(objectPrefix+"/"+resource)) }
		w.bytes += len(put.GetValue())
		w.frees = op.GetRequestDeleteRange() != nil || slices.ContainsFunc(freeing, isOf)
	}
	return w
}

func wantsAbsence(c *pb.Compare) bool {
	onRevision := c.GetTarget() == pb.Compare_MOD || c.GetTarget() == pb.Compare_CREATE
	return onRevision && c.GetResult() == pb.Compare_EQUAL && c.GetModRevision() == 0 && c.GetCreateRevision() == 0
}
