package scheduling

import (
	"fmt"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/yawl-dev/yawl/yawltest"
)

func deleteNamespace(t testing.TB, client kubernetes.Interface, ns *corev1.Namespace) {
	check(client.CoreV1().Namespaces().Delete(t.Context(), ns.Name, metav1.DeleteOptions{}))
	await(t, client.CoreV1().Namespaces(), ns, func(_ *corev1.Namespace, deleted bool) bool { return deleted })
}

func TestNothingOutlivesItsNamespace(t *testing.T) {
	t.Parallel()
	cluster, _ := yawltest.Start(t)
	for round := range 10 {
		ns := createNamespace(t, cluster.Client, fmt.Sprint("round-", round))
		secrets := cluster.Client.CoreV1().Secrets(ns.Name)
		create := func() error {
			_, err := secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "racer-"}}, metav1.CreateOptions{})
			return err
		}
		check(create())
		var racers sync.WaitGroup
		for range 4 {
			racers.Go(func() {
				for create() == nil {
				}
			})
		}
		deleteNamespace(t, cluster.Client, ns)
		racers.Wait()
		for _, late := range must(secrets.List(t.Context(), metav1.ListOptions{})).Items {
			await(t, secrets, &late, func(_ *corev1.Secret, deleted bool) bool { return deleted })
		}
	}
}

func TestOrphaningSparesADependentJustCreated(t *testing.T) {
	t.Parallel()
	cluster, _ := yawltest.Start(t)
	ctx, core := t.Context(), cluster.Client.CoreV1()
	owners, dependents := core.ConfigMaps(metav1.NamespaceDefault), core.Secrets(metav1.NamespaceDefault)
	for round := range 10 {
		meta := metav1.ObjectMeta{Name: fmt.Sprint("round-", round)}
		owner := must(owners.Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{}))
		meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID}}
		must(dependents.Create(ctx, &corev1.Secret{ObjectMeta: meta}, metav1.CreateOptions{}))
		check(owners.Delete(ctx, owner.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}))
		await(t, owners, owner, func(_ *corev1.ConfigMap, deleted bool) bool { return deleted })
		if refs := must(dependents.Get(ctx, meta.Name, metav1.GetOptions{})).OwnerReferences; refs != nil {
			t.Fatalf("the owner is gone, and its dependent still names it: %v", refs)
		}
	}
}

func BenchmarkEmptyNamespace(b *testing.B) {
	cluster, _ := yawltest.Start(b)
	for b.Loop() {
		b.StopTimer()
		ns := createNamespace(b, cluster.Client, "empty")
		b.StartTimer()
		deleteNamespace(b, cluster.Client, ns)
	}
}
