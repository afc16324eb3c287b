package deployment

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	wt "github.com/yawl-dev/yawl/internal/controller/workload/workloadtest"
)

// A world is a Deployment and its sets, each of which moves only when a test tells it to.
type world struct {
	d    *appsv1.Deployment
	sets []*modelSet
	now  time.Time
}

// A modelSet has the pods that really exist, of which its status may know nothing yet.
type modelSet struct {
	*appsv1.ReplicaSet
	starting, ready, stopping int32
}

// newWorld has the image "1" rolled out. With no limits, the strategy is Recreate.
func newWorld(replicas int32, surgeAndUnavailable ...string) *world {
	w := &world{now: wt.Now, d: &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{
			Replicas:                &replicas,
			Selector:                &metav1.LabelSelector{},
			Template:                wt.Template("1"),
			ProgressDeadlineSeconds: new(int32(600)),
			Strategy:                appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
		},
	}}
	if limits := surgeAndUnavailable; limits != nil {
		w.d.Spec.Strategy = appsv1.DeploymentStrategy{
			Type:          appsv1.RollingUpdateDeploymentStrategyType,
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.Parse(limits[0])), MaxUnavailable: new(intstr.Parse(limits[1]))},
		}
	}
	w.settle()
	return w
}

func (w *world) reconcile() {
	var sets []*appsv1.ReplicaSet
	for _, s := range w.sets {
		sets = append(sets, s.ReplicaSet)
	}
	next := plan(w.d, sets, w.now)
	for _, c := range next.write {
		if c.was == nil {
			c.set.Generation, c.set.CreationTimestamp = 1, metav1.NewTime(w.now)
			w.sets = append(w.sets, &modelSet{ReplicaSet: c.set})
			continue
		}
		if size(c.was) != size(c.set) {
			c.set.Generation++
		}
		*c.was = *c.set
	}
	w.sets = slices.DeleteFunc(w.sets, func(s *modelSet) bool {
		return slices.ContainsFunc(next.remove, func(gone *appsv1.ReplicaSet) bool { return gone.Name == s.Name })
	})
	w.d.Status = next.status
}

// act creates or deletes one pod, and reports whether there was need to.
func (s *modelSet) act() bool {
	switch have := s.starting + s.ready; {
	case have == size(s.ReplicaSet):
		return false
	case have < size(s.ReplicaSet):
		s.starting++
	case s.starting > 0:
		s.starting, s.stopping = s.starting-1, s.stopping+1
	default:
		s.ready, s.stopping = s.ready-1, s.stopping+1
	}
	return true
}

// sync does all that there is to do, and reports it.
func (s *modelSet) sync() {
	for s.act() {
	}
	s.Status = appsv1.ReplicaSetStatus{
		ObservedGeneration: s.Generation, Replicas: s.starting + s.ready,
		ReadyReplicas: s.ready, AvailableReplicas: s.ready, TerminatingReplicas: new(s.stopping),
	}
}

func (s *modelSet) image() string { return s.Spec.Template.Spec.Containers[0].Image }

// settle lets all happen that can. Pods of the image "broken" never get ready.
func (w *world) settle() {
	for range 4*int(*w.d.Spec.Replicas) + 10 {
		w.reconcile()
		for _, s := range w.sets {
			s.sync()
			if s.stopping = 0; s.image() != "broken" {
				s.starting, s.ready = 0, s.ready+s.starting
			}
			s.sync()
		}
	}
}

func (w *world) rollOut(image string) {
	w.d.Spec.Template = wt.Template(image)
	w.settle()
}

// String gives each set as IMAGE@REVISION=SIZE, and the reason of the Progressing condition.
func (w *world) String() string {
	var parts []string
	for _, s := range w.sets {
		parts = append(parts, fmt.Sprintf("%s@%d=%d", s.image(), revision(s.ReplicaSet), size(s.ReplicaSet)))
	}
	return strings.Join(append(parts, conditions{list: &w.d.Status.Conditions}.get(appsv1.DeploymentProgressing).Reason), " ")
}
