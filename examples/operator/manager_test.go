package operator_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/yawl-dev/yawl/examples/operator"
	v1 "github.com/yawl-dev/yawl/examples/operator/api/v1"
	"github.com/yawl-dev/yawl/yawltest"
)

// start runs the operator against a cluster of the test's own. That has
// controllers and a simulated node, so pods get ready and owners take their dependents along.
func start(t *testing.T) client.Client {
	t.Parallel()
	ctrl.SetLogger(logr.Discard())
	cluster, config := yawltest.Start(t, yawltest.WithCRDs("deploy"), yawltest.WithWebhooks("deploy"))
	hooks := cluster.WebhookServer
	manager, err := operator.NewManager(config, "tinydb:test", ctrl.Options{
		WebhookServer: webhook.NewServer(webhook.Options{Host: hooks.Host, Port: hooks.Port, CertDir: hooks.CertDir}),
		Metrics:       metrics.Options{BindAddress: "0"},
		Controller:    ctrlconfig.Controller{SkipNameValidation: new(true)}, // each test has a controller of the same name
	})
	must(t, err)
	stopped := make(chan error)
	go func() { stopped <- manager.Start(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
	eventually(t, "the webhook listens", func() bool { return manager.GetWebhookServer().StartedChecker()(nil) == nil })

	c, err := client.New(config, client.Options{Scheme: manager.GetScheme()})
	must(t, err)
	return client.NewNamespacedClient(c, "default")
}

func TestADatabaseFromCreationToDeletion(t *testing.T) {
	c, ctx, db := start(t), t.Context(), database("shop")
	must(t, c.Create(ctx, db))
	awaitReason(t, c, db, "Serving")
	awaitNames(t, c, &corev1.PodList{}, "shop-primary-0 shop-replica-0 shop-replica-1")

	// Scaling down takes the claim along.
	db.Spec.Replicas = 1
	must(t, c.Update(ctx, db))
	awaitReason(t, c, db, "Serving")
	awaitNames(t, c, &corev1.PersistentVolumeClaimList{}, "data-shop-primary-0 data-shop-replica-0")
	if db.Status.Replicas != 1 {
		t.Errorf("the status counts %d replicas", db.Status.Replicas)
	}

	// A new setting restarts the servers.
	var before, after corev1.Pod
	must(t, c.Get(ctx, client.ObjectKey{Name: "shop-primary-0"}, &before))
	db.Spec.MaxValueBytes = 10
	must(t, c.Update(ctx, db))
	awaitReason(t, c, db, "Serving")
	must(t, c.Get(ctx, client.ObjectKey{Name: before.Name}, &after))
	if after.UID == before.UID {
		t.Error("the primary still runs with the old setting")
	}

	// What is deleted comes back.
	must(t, c.Delete(ctx, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}))
	awaitNames(t, c, &corev1.ServiceList{}, "shop")

	must(t, c.Delete(ctx, db))
	for _, list := range []client.ObjectList{
		&appsv1.StatefulSetList{}, &corev1.PodList{}, &corev1.PersistentVolumeClaimList{},
		&corev1.ServiceList{}, &corev1.ConfigMapList{}, &corev1.SecretList{},
	} {
		awaitNames(t, c, list, "")
	}
}

func TestOtherPeoplesObjectsAreNotTakenOver(t *testing.T) {
	c, ctx, db := start(t), t.Context(), database("shop")
	theirs := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}
	must(t, c.Create(ctx, theirs))
	must(t, c.Create(ctx, db))
	awaitReason(t, c, db, "ApplyFailed")
	wantText(t, db.Status.Conditions[0].Message, "ConfigMap shop exists")

	must(t, c.Delete(ctx, theirs))
	awaitReason(t, c, db, "Serving")
}

func TestTheWebhookRefusesWhatCouldNotRun(t *testing.T) {
	c, ctx := start(t), t.Context()
	refused := func(err error, want string) {
		t.Helper()
		if err == nil {
			t.Fatalf("accepted, want an error with %q", want)
		}
		wantText(t, err.Error(), want)
	}
	refused(c.Create(ctx, database("shop.example")), "have no dots")

	db := database("shop")
	db.Spec.Storage.ClassName = "standart"
	refused(c.Create(ctx, db), `supported values: "standard"`)
	db.Spec.Storage.ClassName = "standard"
	must(t, c.Create(ctx, db))

	resize := client.MergeFrom(db.DeepCopy())
	db.Spec.Storage.Size = resource.MustParse("2Mi")
	refused(c.Patch(ctx, db, resize), "cannot be changed")
}

func database(name string) *v1.Database {
	return &v1.Database{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1.DatabaseSpec{Replicas: 2, Storage: v1.Storage{Size: resource.MustParse("1Mi")}},
	}
}

// awaitReason refreshes db until its Ready condition has this reason for its latest spec.
func awaitReason(t *testing.T, c client.Client, db *v1.Database, reason string) {
	t.Helper()
	eventually(t, "the Database is "+reason, func() bool {
		must(t, c.Get(t.Context(), client.ObjectKeyFromObject(db), db))
		ready := meta.FindStatusCondition(db.Status.Conditions, v1.Ready)
		return ready != nil && ready.Reason == reason && ready.ObservedGeneration == db.Generation
	})
}

// awaitNames waits until these are the objects of a kind that belong to any Database.
func awaitNames(t *testing.T, c client.Client, list client.ObjectList, want string) {
	t.Helper()
	eventually(t, "what is left is: "+want, func() bool {
		must(t, c.List(t.Context(), list, client.HasLabels{"app.kubernetes.io/instance"}))
		items, err := meta.ExtractList(list)
		must(t, err)
		var names []string
		for _, item := range items {
			names = append(names, item.(client.Object).GetName())
		}
		return strings.Join(names, " ") == want
	})
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil })
	if err != nil {
		t.Fatalf("gave up waiting until %s", what)
	}
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want it to have %q", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
