//go:build linux

package cluster

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

const (
	registers      = 3
	requestTimeout = 5 * time.Second
	// The load paces itself, so that its history stays small enough to check.
	pace = 20 * time.Millisecond
)

// A load creates ConfigMaps, and reads and writes a few others as registers. It remembers what it was told.
type load struct {
	t     *testing.T
	began time.Time

	mu           sync.Mutex
	next         int
	acknowledged []string
	history      []porcupine.Operation
}

// An access is a write of value to a register, or else a read.
type access struct {
	register string
	write    bool
	value    string
}

func newLoad(t *testing.T, client kubernetes.Interface) *load {
	for i := range registers {
		_, err := client.CoreV1().ConfigMaps("default").Create(t.Context(), configMap(fmt.Sprint("register-", i), ""), metav1.CreateOptions{})
		check(t, err)
	}
	return &load{t: t, began: time.Now()}
}

func configMap(name, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"value": value}}
}

// run keeps one worker busy on each client, until stop.
func (l *load) run(seed uint64, clients ...kubernetes.Interface) (stop func()) {
	ctx, cancel := context.WithCancel(l.t.Context())
	var workers sync.WaitGroup
	for i, client := range clients {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		workers.Go(func() {
			for tick := time.Tick(pace); ctx.Err() == nil; <-tick {
				l.step(ctx, client, random)
			}
		})
	}
	return func() {
		cancel()
		workers.Wait()
	}
}

func (l *load) step(ctx context.Context, client kubernetes.Interface, random *rand.Rand) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	l.mu.Lock()
	l.next++
	unique := fmt.Sprint("c-", l.next)
	l.mu.Unlock()

	configMaps := client.CoreV1().ConfigMaps("default")
	if _, err := configMaps.Create(ctx, configMap(unique, unique), metav1.CreateOptions{}); err != nil {
		return // and leaves the registers alone: every write of unknown outcome makes the history harder to check
	}
	a := access{fmt.Sprint("register-", random.IntN(registers)), random.IntN(2) == 0, unique}
	operation := porcupine.Operation{Input: a, Call: int64(time.Since(l.began))}
	var got *corev1.ConfigMap
	var err error
	if a.write {
		got, err = configMaps.Update(ctx, configMap(a.register, a.value), metav1.UpdateOptions{})
	} else {
		got, err = configMaps.Get(ctx, a.register, metav1.GetOptions{})
	}
	operation.Output, operation.Return = got.Data["value"], int64(time.Since(l.began))
	if err != nil {
		operation.Return = math.MaxInt64 // it may take effect at any later time, or never
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.acknowledged = append(l.acknowledged, unique)
	if err == nil || a.write {
		l.history = append(l.history, operation)
	}
}

func (l *load) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.acknowledged)
}

// progress waits for n more writes to be acknowledged.
func (l *load) progress(n int) {
	l.t.Helper()
	goal := l.count() + n
	eventually(l.t, "the load goes on", func() error {
		if short := goal - l.count(); short > 0 {
			return fmt.Errorf("%d writes are missing", short)
		}
		return nil
	})
}

// verify checks, once the load has stopped, that nothing acknowledged is lost and that the history is linearizable.
func (l *load) verify(client kubernetes.Interface) {
	l.t.Helper()
	list, err := client.CoreV1().ConfigMaps("default").List(l.t.Context(), metav1.ListOptions{})
	check(l.t, err)
	stored := map[string]string{}
	for _, c := range list.Items {
		stored[c.Name] = c.Data["value"]
	}
	for _, name := range l.acknowledged {
		if stored[name] != name {
			l.t.Errorf("the acknowledged write of %s is lost", name)
		}
	}
	if result := porcupine.CheckOperationsTimeout(registerModel, l.history, patience); result != porcupine.Ok {
		l.t.Errorf("the history is not shown to be linearizable: %s", result)
	}
	l.t.Logf("%d acknowledged creates, and %d reads and writes of registers", len(l.acknowledged), len(l.history))
}

var registerModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byRegister := map[string][]porcupine.Operation{}
		for _, operation := range history {
			name := operation.Input.(access).register
			byRegister[name] = append(byRegister[name], operation)
		}
		return slices.Collect(maps.Values(byRegister))
	},
	Init: func() any { return "" },
	Step: func(state, input, output any) (bool, any) {
		if a := input.(access); a.write {
			return true, a.value
		}
		return output == state, state
	},
}
