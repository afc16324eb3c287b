// Package controller turns each Database into two StatefulSets, a headless Service, a ConfigMap and a Secret.
package controller

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/yawl-dev/yawl/examples/operator/api/v1"
)

const name = "tinydb-operator"

// CacheOptions keeps out of memory what the operator did not make, such as other people's Secrets.
func CacheOptions() cache.Options {
	ours := cache.ByObject{Label: managed.AsSelector()}
	return cache.Options{ByObject: map[client.Object]cache.ByObject{
		&appsv1.StatefulSet{}: ours, &corev1.Service{}: ours, &corev1.ConfigMap{}: ours, &corev1.Secret{}: ours,
	}}
}

type reconciler struct {
	client client.Client
	live   client.Reader
	image  string
}

// Setup adds the controller to a manager. Servers run image.
func Setup(manager ctrl.Manager, image string) error {
	r := &reconciler{client.WithFieldOwner(manager.GetClient(), name), manager.GetAPIReader(), image}
	return ctrl.NewControllerManagedBy(manager).For(&v1.Database{}).
		Owns(&appsv1.StatefulSet{}).Owns(&corev1.Service{}).Owns(&corev1.ConfigMap{}).Owns(&corev1.Secret{}).
		Complete(reconcile.AsReconciler(r.client, r))
}

// Reconcile makes the objects of db, and reports how they are.
func (r *reconciler) Reconcile(ctx context.Context, db *v1.Database) (ctrl.Result, error) {
	if db.DeletionTimestamp != nil {
		return ctrl.Result{}, nil
	}
	before := db.DeepCopy()
	ready := metav1.Condition{Type: v1.Ready, Status: metav1.ConditionFalse, ObservedGeneration: db.Generation}
	waitingFor, err := r.apply(ctx, db)
	switch {
	case err != nil:
		ready.Reason, ready.Message = "ApplyFailed", err.Error()
	case waitingFor != "":
		ready.Reason, ready.Message = "Progressing", "Waiting for the pods of StatefulSet "+waitingFor
	default:
		ready.Status, ready.Reason = metav1.ConditionTrue, "Serving"
	}
	meta.SetStatusCondition(&db.Status.Conditions, ready)
	db.Status.Selector = replica.labels(db).String()
	if !equality.Semantic.DeepEqual(before.Status, db.Status) {
		err = errors.Join(err, client.IgnoreNotFound(r.client.Status().Patch(ctx, db, client.MergeFrom(before))))
	}
	return ctrl.Result{}, err
}

// apply returns the name of a StatefulSet that has yet to roll out, if there is one.
func (r *reconciler) apply(ctx context.Context, db *v1.Database) (waitingFor string, err error) {
	password := &corev1.Secret{}
	if err := r.claim(ctx, db, db.Name, password); err != nil {
		return "", err
	}
	if password.UID == "" {
		password = secret(db)
		if err := r.client.Create(ctx, password); err != nil {
			return "", err
		}
	}
	if err := r.own(ctx, db, db.Name, &corev1.ConfigMap{}, configMap(db)); err != nil {
		return "", err
	}
	if err := r.own(ctx, db, db.Name, &corev1.Service{}, service(db)); err != nil {
		return "", err
	}
	for _, role := range []role{replica, primary} {
		// Applying fills in what the server has, the status too.
		set := statefulSet(db, role, r.image, string(password.UID))
		if err := r.own(ctx, db, *set.Name, &appsv1.StatefulSet{}, set); err != nil {
			return "", err
		}
		s, want := set.Status, role.size(db)
		if role == replica {
			db.Status.Replicas = ptr.Deref(s.ReadyReplicas, 0)
		}
		if ptr.Deref(s.ObservedGeneration, 0) != *set.Generation || ptr.Deref(s.Replicas, 0) != want || ptr.Deref(s.UpdatedReplicas, 0) != want || ptr.Deref(s.ReadyReplicas, 0) != want {
			waitingFor = *set.Name
		}
	}
	return waitingFor, nil
}

// own applies an object of db, and undoes other people's edits to its fields.
func (r *reconciler) own(ctx context.Context, db *v1.Database, name string, kind client.Object, desired runtime.ApplyConfiguration) error {
	if err := r.claim(ctx, db, name, kind); err != nil {
		return err
	}
	return r.client.Apply(ctx, desired, client.ForceOwnership)
}

// claim reads an object into obj if it exists, and fails if it is somebody
// else's: taken over, it would be deleted with the Database.
func (r *reconciler) claim(ctx context.Context, db *v1.Database, name string, obj client.Object) error {
	key := client.ObjectKey{Namespace: db.Namespace, Name: name}
	err := r.client.Get(ctx, key, obj)
	if apierrors.IsNotFound(err) {
		err = r.live.Get(ctx, key, obj) // the cache has only our own, and may be behind
	}
	if err != nil || metav1.IsControlledBy(obj, db) {
		return client.IgnoreNotFound(err)
	}
	kind, _ := r.client.GroupVersionKindFor(obj) // reading it has needed the same
	return fmt.Errorf("%s %s exists and is not this Database's: delete it, or give the Database another name", kind.Kind, name)
}
