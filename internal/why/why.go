package why

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/rules"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// A Question is about one object, or with no Kind about all in a namespace.
type Question struct {
	// Kind is any name that kubectl would take. With no Name, it asks about all of that kind.
	Kind, Name string
	// Namespace is empty for all.
	Namespace string
	// Exec allows running a command in a container, to see its sockets.
	Exec bool
	// Kubectl is how a fix calls kubectl for this cluster. It may be nil.
	Kubectl []string
}

// maxRounds bounds how often a diagnosis may ask for more to be read.
const maxRounds = 30

// Ask reads what it needs from a cluster, and answers.
func Ask(ctx context.Context, config *rest.Config, q Question) (*Report, error) {
	cluster, s, err := snapshot.Connect(ctx, config, q.Exec)
	if err != nil {
		return nil, err
	}
	for round := 1; ; round++ {
		report, err := Diagnose(s, q)
		if round == maxRounds || !cluster.Grant(ctx, s) {
			return report, err
		}
	}
}

// Diagnose answers from what a Snapshot knows.
func Diagnose(s *snapshot.Snapshot, q Question) (*Report, error) {
	scene := rules.NewScene(s, func(*rules.Rule) bool { return true })
	roots, complete, err := q.roots(scene)
	if err != nil {
		return nil, err
	}
	w := newWalk(scene)
	for _, root := range roots {
		w.visit(root)
	}
	return newReport(w, q, complete), nil
}

// roots returns where the walk starts, and whether enough could be read to call it healthy.
func (q Question) roots(scene *rules.Scene) (roots []snapshot.Object, complete bool, err error) {
	if q.Kind == "" {
		return everything(scene, q.Namespace), scene.Offline || scene.Knows(snapshot.KindOf[*corev1.Pod](), q.Namespace), nil
	}
	called := func(k *snapshot.Kind) bool { return k.Called(q.Kind) }
	kinds := snapshot.Kinds()
	if !slices.ContainsFunc(kinds, called) {
		kinds = scene.Served()
	}
	at := slices.IndexFunc(kinds, called)
	if at < 0 {
		return nil, false, fmt.Errorf("there is no kind %q: `kubectl api-resources` lists them", q.Kind)
	}
	kind := kinds[at]
	roots, complete = scene.List(kind, q.Namespace), scene.Offline || scene.Knows(kind, q.Namespace)
	if q.Name == "" {
		return roots, complete, nil
	}
	at = slices.IndexFunc(roots, func(obj snapshot.Object) bool { return obj.GetName() == q.Name })
	switch {
	case at >= 0:
	case complete:
		return nil, false, notFound(kind, q, roots)
	case kind == snapshot.KindOf[*corev1.Namespace]():
		return Question{Namespace: q.Name}.roots(scene)
	default:
		return nil, false, nil
	}
	if ns, ok := roots[at].(*corev1.Namespace); ok && ns.DeletionTimestamp == nil {
		return Question{Namespace: q.Name}.roots(scene)
	}
	scene.Asked = roots[at]
	return roots[at : at+1], true, nil
}

func notFound(kind *snapshot.Kind, q Question, others []snapshot.Object) error {
	text := fmt.Sprintf("there is no %s %q", strings.ToLower(kind.Kind), q.Name)
	if kind.Namespaced && q.Namespace != "" {
		text += " in namespace " + q.Namespace
	}
	if near := rules.Nearest(q.Name, others); near != "" {
		return fmt.Errorf("%s: the nearest is %s", text, near)
	}
	return fmt.Errorf("%s: check the name, or try -A", text)
}

// everything returns the objects of a namespace, or of the cluster, that no workload leads to.
func everything(scene *rules.Scene, namespace string) (roots []snapshot.Object) {
	// These are large or many, and nothing goes wrong in them by itself.
	passive := []string{"Event", "Secret", "ConfigMap", "Lease", "Endpoints", "EndpointSlice", "ControllerRevision", "PodMetrics", "NodeMetrics", "ComponentStatus"}
	if ns := snapshot.Get[*corev1.Namespace](scene.Snapshot, "", namespace); ns != nil {
		roots = append(roots, ns)
	}
	var global []snapshot.Object
	for _, kind := range scene.Served() {
		switch {
		case slices.Contains(passive, kind.Kind) && !scene.Offline:
		case kind.Namespaced:
			for _, obj := range scene.List(kind, namespace) {
				if scene.Workload(obj) == nil {
					roots = append(roots, obj)
				}
			}
		case namespace == "":
			global = append(global, scene.List(kind, "")...)
		}
	}
	// Last, so that a chain begins at what is affected.
	return append(roots, global...)
}

// Warnings returns what is certain to go wrong with a pod or workload that is being written, on those nodes.
func Warnings(written fix.Editable, nodes func() []*corev1.Node) (warnings []string) {
	if _, isPod := written.(*corev1.Pod); !isPod && !rules.IsWorkload(written) {
		return nil
	}
	// As a manifest, it is judged by its spec alone.
	obj := written.DeepCopyObject().(snapshot.Object)
	obj.SetUID("")
	obj.SetCreationTimestamp(metav1.Time{})
	s := snapshot.New(time.Now())
	s.Offline = true
	s.Put(obj)
	if pod, ok := obj.(*corev1.Pod); ok {
		pod.Status = corev1.PodStatus{}
	} else {
		for _, node := range nodes() {
			s.Put(node)
		}
	}
	w := newWalk(rules.NewScene(s, func(r *rules.Rule) bool { return r.AtApply }))
	w.visit(obj)
	for _, f := range w.found {
		if !f.Likely {
			warnings = append(warnings, printable(f.Summary+" "+f.Fix.Advice, maxSummary))
		}
	}
	return warnings
}
