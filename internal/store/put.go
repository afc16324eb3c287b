package store

import (
	"context"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
)

// directPuts hands each write to etcd as it is. The client would copy its value three times, and clone the rest by reflection.
type directPuts struct {
	kubernetes.Interface
	kv pb.KVClient
}

func (d directPuts) OptimisticPut(
	ctx context.Context, name string, value []byte, revision int64, options kubernetes.PutOptions,
) (kubernetes.PutResponse, error) {
	key := []byte(name)
	unchanged := &pb.Compare{Key: key, Target: pb.Compare_MOD, TargetUnion: &pb.Compare_ModRevision{ModRevision: revision}}
	put := &pb.RequestOp_RequestPut{RequestPut: &pb.PutRequest{Key: key, Value: value, Lease: int64(options.LeaseID)}}
	request := &pb.TxnRequest{Compare: []*pb.Compare{unchanged}, Success: []*pb.RequestOp{{Request: put}}}
	if options.GetOnFailure {
		request.Failure = []*pb.RequestOp{{Request: &pb.RequestOp_RequestRange{RequestRange: &pb.RangeRequest{Key: key}}}}
	}
	reply, err := d.kv.Txn(ctx, request)
	if err != nil {
		return kubernetes.PutResponse{}, clientv3.ContextError(ctx, err)
	}
	outcome := kubernetes.PutResponse{Succeeded: reply.Succeeded, Revision: reply.Header.Revision}
	for _, response := range reply.Responses {
		if found := response.GetResponseRange().GetKvs(); len(found) > 0 {
			outcome.KV = found[0]
		}
	}
	return outcome, nil
}
