package simulated

import (
	"errors"
	"net/netip"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Addresses come from 198.18.0.0/15, which RFC 2544 sets aside for benchmarks,
// so that a thousand simulated nodes take nothing from the real ones' pod range.
// Nodes have the first of them, and pods the rest.
const (
	// MaxNodes is the most nodes that New makes.
	MaxNodes = firstPod - 1

	firstPod  = 1 << 14
	addresses = 1 << 17
)

func address(i int) netip.Addr {
	return netip.AddrFrom4([4]byte{198, 18 + byte(i>>16), byte(i >> 8), byte(i)})
}

// A pool hands out pod addresses in turn, so that none is reused soon.
type pool struct {
	mu    sync.Mutex
	next  int
	byPod map[types.UID]netip.Addr
	taken map[netip.Addr]bool
}

func newPool() *pool {
	return &pool{byPod: map[types.UID]netip.Addr{}, taken: map[netip.Addr]bool{}}
}

// assign gives the same address for as long as the pod holds it.
func (p *pool) assign(pod types.UID) (netip.Addr, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if addr, ok := p.byPod[pod]; ok {
		return addr, nil
	}
	for range addresses - firstPod {
		p.next = (p.next + 1) % (addresses - firstPod)
		if addr := address(firstPod + p.next); !p.taken[addr] {
			p.byPod[pod], p.taken[addr] = addr, true
			return addr, nil
		}
	}
	return netip.Addr{}, errors.New("all addresses for simulated pods are in use: delete some pods")
}

// adopt records an address that an earlier run handed out.
func (p *pool) adopt(pod types.UID, ip string) {
	if addr, err := netip.ParseAddr(ip); err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.byPod[pod], p.taken[addr] = addr, true
	}
}

func (p *pool) release(pod types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.taken, p.byPod[pod])
	delete(p.byPod, pod)
}
