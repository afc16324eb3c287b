//go:build linux

package nft

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/test/sandbox"
)

var front = Set{Name: "front", Key: []Field{Destination}, Verdicts: true}

func base() Part {
	return Part{Sets: []Set{front}, Chains: []Chain{{Name: "in", Hook: NAT(nftables.ChainHookPrerouting, -100), Rules: []Rule{{front.Dispatch()}}}}}
}

func addr(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, 0, byte(n >> 8), byte(n)}) }

// randomPart draws from few names and keys, so that parts often change, vanish and collide.
func randomPart(r *rand.Rand, name string) Part {
	var p Part
	for i, key := range r.Perm(4)[:r.IntN(4)] {
		chain := Chain{Name: fmt.Sprint(name, "/", i)}
		for _, n := range r.Perm(3)[:r.IntN(3)] {
			set := Set{Name: fmt.Sprint(chain.Name, "/", n), Key: []Field{Source}}
			p.Sets = append(p.Sets, set)
			p.Elements = append(p.Elements, Element{Set: set.Name, Key: Key{}.Addr(addr(r.IntN(2)))})
			chain.Rules = append(chain.Rules, Rule{set.Holds(), Accept()})
		}
		p.Chains = append(p.Chains, chain)
		p.Elements = append(p.Elements, Element{Set: front.Name, Key: Key{}.Addr(addr(key)), Goto: chain.Name})
	}
	return p
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inKernel lists the table's contents, in an order that does not depend on its history.
func inKernel(t *testing.T, conn *nftables.Conn) (lines []string) {
	chains, err := conn.ListChains()
	check(t, err)
	for _, chain := range chains {
		rules, err := conn.GetRules(kernelTable(), chain)
		check(t, err)
		line := "chain " + chain.Name
		for _, rule := range rules {
			line += " @" + rule.Exprs[1].(*expr.Lookup).SetName
		}
		lines = append(lines, line)
	}
	sets, err := conn.GetSets(kernelTable())
	check(t, err)
	for _, set := range sets {
		elements, err := conn.GetSetElements(set)
		check(t, err)
		lines = append(lines, "set "+set.Name)
		for _, e := range elements {
			lines = append(lines, fmt.Sprintf("element %s %v %q", set.Name, e.Key, e.Val))
		}
	}
	slices.Sort(lines)
	return lines
}

func TestChangesAddUpToARebuild(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	r := rand.New(rand.NewPCG(1, 2))
	table := NewTable()
	defer table.Close()
	table.Put("base", base())
	check(t, table.Commit())
	for round := range 30 {
		conn := table.conn
		for range 5 {
			for range 1 + r.IntN(3) {
				name := fmt.Sprint("part", r.IntN(4))
				table.Put(name, randomPart(r, name))
			}
			check(t, table.Commit())
		}
		if table.conn != conn {
			t.Fatalf("round %d: the kernel refused a change, and the table was rebuilt", round)
		}
		stepwise := inKernel(t, table.conn)
		check(t, table.rebuild())
		if whole := inKernel(t, table.conn); !slices.Equal(stepwise, whole) {
			t.Fatalf("round %d: changes gave\n%q\nand a rebuild\n%q", round, stepwise, whole)
		}
	}
}

func service(n, endpoints int) Part {
	chain := Chain{Name: fmt.Sprint("service/", n)}
	for i := range endpoints {
		chain.Rules = append(chain.Rules, Rule{OneIn(endpoints - i), IsProtocol(corev1.ProtocolTCP), DNAT(netip.AddrPortFrom(addr(i), 80))})
	}
	return Part{Chains: []Chain{chain}, Elements: []Element{{Set: front.Name, Key: Key{}.Addr(addr(n)), Goto: chain.Name}}}
}

func TestOneTransactionHoldsALargeCluster(t *testing.T) {
	if !sandbox.Enter(t) {
		return
	}
	const services = 5000
	table := NewTable()
	defer table.Close()
	table.Put("base", base())
	for n := range services {
		table.Put(fmt.Sprint(n), service(n, 3))
	}
	check(t, table.Commit())
	elements, err := table.conn.GetSetElements(&nftables.Set{Table: kernelTable(), Name: front.Name})
	if check(t, err); len(elements) != services {
		t.Errorf("the map has %d elements", len(elements))
	}
}

func TestOnlyTheDifferenceIsSent(t *testing.T) {
	s := newState()
	parts := map[string]Part{"base": base(), "a": service(1, 2), "b": service(2, 2)}
	s.advance(maps.Clone(parts))
	parts["b"] = service(2, 3)
	c := s.advance(parts)
	if len(c.rewriteChains) != 1 || c.rewriteChains[0].Name != "service/2" {
		t.Errorf("rewrites %v", c.rewriteChains)
	}
	if n := len(c.addSets) + len(c.deleteSets) + len(c.addChains) + len(c.deleteChains) + len(c.addElements) + len(c.deleteElements); n != 0 {
		t.Errorf("also sends %+v", c)
	}
}
