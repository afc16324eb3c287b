package scheduling

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yawl-dev/yawl/yawltest"
)

// BenchmarkScheduling times pods from their creation to Ready, through the whole server.
func BenchmarkScheduling(b *testing.B) {
	for _, nodes := range []int{100, 1000} {
		b.Run(fmt.Sprint(nodes, "nodes"), func(b *testing.B) {
			cluster, _ := yawltest.Start(b, yawltest.WithNodes(nodes))
			ctx, pods, count := b.Context(), cluster.Client.CoreV1().Pods(metav1.NamespaceDefault), 10*nodes
			for b.Loop() {
				running := must(pods.Watch(ctx, metav1.ListOptions{
					FieldSelector: "status.phase=Running", ResourceVersion: must(pods.List(ctx, metav1.ListOptions{Limit: 1})).ResourceVersion,
				}))
				var creators errgroup.Group
				for range 8 {
					creators.Go(func() (err error) {
						for i := 0; i < count/8 && err == nil; i++ {
							_, err = pods.Create(ctx, &corev1.Pod{
								ObjectMeta: metav1.ObjectMeta{GenerateName: "pod-"},
								Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "none"}}},
							}, metav1.CreateOptions{})
						}
						return err
					})
				}
				for range count {
					if _, open := <-running.ResultChan(); !open {
						b.Fatal("the watch ended early")
					}
				}
				running.Stop()
				check(creators.Wait())
			}
			b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "pods/s")
		})
	}
}
