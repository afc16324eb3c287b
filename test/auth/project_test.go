package auth

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/yawl-dev/yawl/internal/api/project/projectv1"
)

func TestProjectWatchShowsOnlyTheCallersOwn(t *testing.T) {
	cluster, ctx := start(t), t.Context()
	namespaces := cluster.Client.CoreV1().Namespaces()
	try(namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: named("shop")}, create)).ok(t)
	try(cluster.Client.RbacV1().RoleBindings("shop").Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: named("ann"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "ann"}},
	}, create)).ok(t)

	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = "ann"
	projects := dynamic.NewForConfigOrDie(config).Resource(projectv1.Version.WithResource("projects"))
	events := try(projects.Watch(ctx, metav1.ListOptions{TimeoutSeconds: new(int64(60))})).ok(t)
	defer events.Stop()
	try(namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: named("hidden")}, create)).ok(t)
	did(namespaces.Delete(ctx, "shop", remove)).ok(t)

	for event := range events.ResultChan() {
		if project, ok := event.Object.(metav1.Object); !ok || project.GetName() != "shop" {
			t.Fatalf("ann is shown %v", event)
		}
		if event.Type == watch.Deleted {
			return
		}
	}
	t.Error("ann was not told that her project is gone")
}
