package store

import (
	"context"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const claimPrefix = ownPrefix + "claims/"

// A Claim reserves something of which a cluster has only one, such as a Service address.
type Claim struct {
	Name  string
	Owner string
}

// Claim reserves name for owner, and reports whether it was free.
func (s *Store) Claim(ctx context.Context, c Claim) (bool, error) {
	key := claimPrefix + c.Name
	reply, err := s.client.Txn(ctx).
		If(clientv3.Compare(clientv3.CreateRevision(key), "=", 0)).
		Then(clientv3.OpPut(key, c.Owner)).
		Commit()
	return err == nil && reply.Succeeded, err
}

// Claimed reports whether name is reserved.
func (s *Store) Claimed(ctx context.Context, name string) (bool, error) {
	reply, err := s.client.Get(ctx, claimPrefix+name, clientv3.WithCountOnly())
	return err == nil && reply.Count > 0, err
}

// Release gives up a claim, if its owner still holds it.
func (s *Store) Release(ctx context.Context, c Claim) error {
	key := claimPrefix + c.Name
	_, err := s.client.Txn(ctx).If(clientv3.Compare(clientv3.Value(key), "=", c.Owner)).Then(clientv3.OpDelete(key)).Commit()
	return err
}

// Claims returns all claims.
func (s *Store) Claims(ctx context.Context) ([]Claim, error) {
	reply, err := s.client.Get(ctx, claimPrefix, clientv3.WithPrefix())
	if err != nil {
		return nil, err
	}
	claims := make([]Claim, len(reply.Kvs))
	for i, kv := range reply.Kvs {
		claims[i] = Claim{strings.TrimPrefix(string(kv.Key), claimPrefix), string(kv.Value)}
	}
	return claims, nil
}
