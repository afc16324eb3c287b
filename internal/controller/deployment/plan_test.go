package deployment

import (
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	wt "github.com/yawl-dev/yawl/internal/controller/workload/workloadtest"
)

func (w *world) want(t *testing.T, want string) {
	t.Helper()
	if got := w.String(); got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}

// stumble makes one random move, and keeps the order of moves beyond the controller's reach.
func (w *world) stumble(t *rapid.T) {
	s := w.sets[rapid.IntRange(0, len(w.sets)-1).Draw(t, "set")]
	switch rapid.SampledFrom([]string{"plan", "plan", "plan", "act", "sync", "sync", "start", "start", "stop", "edit"}).Draw(t, "move") {
	case "plan":
		w.reconcile()
	case "act":
		s.act()
	case "sync":
		s.sync()
	case "start":
		if s.starting > 0 && s.image() != "broken" {
			s.starting, s.ready = s.starting-1, s.ready+1
		}
	case "stop":
		s.stopping = max(s.stopping-1, 0)
	case "edit":
		w.d.Spec.Template = wt.Template(rapid.SampledFrom([]string{"1", "2", "3", "broken"}).Draw(t, "image"))
	}
}

func (w *world) mustFinish(t *rapid.T) {
	w.rollOut("last")
	if last := w.sets[len(w.sets)-1]; last.ready != *w.d.Spec.Replicas || w.d.Status.Replicas != last.ready {
		t.Fatalf("the rollout stopped at %s", w)
	}
}

func TestARolloutStaysWithinItsLimits(t *testing.T) {
	wt.Check(t, func(t *rapid.T) {
		replicas := rapid.Int32Range(1, 8).Draw(t, "replicas")
		surge := rapid.Int32Range(0, 3).Draw(t, "surge")
		unavailable := rapid.Int32Range(1-min(surge, 1), 3).Draw(t, "unavailable")
		w := newWorld(replicas, strconv.Itoa(int(surge)), strconv.Itoa(int(unavailable)))
		for range 300 {
			w.stumble(t)
			var pods, ready int32
			for _, s := range w.sets {
				pods, ready = pods+s.starting+s.ready, ready+s.ready
			}
			if pods > replicas+surge || ready < replicas-unavailable {
				t.Fatalf("%d pods, %d of them ready, at %s", pods, ready, w)
			}
		}
		w.mustFinish(t)
	})
}

func TestRecreateNeverRunsTwoTemplatesAtOnce(t *testing.T) {
	wt.Check(t, func(t *rapid.T) {
		w := newWorld(rapid.Int32Range(1, 3).Draw(t, "replicas"))
		for range 300 {
			w.stumble(t)
			var running int32
			for _, s := range w.sets {
				running += min(s.starting+s.ready+s.stopping, 1)
			}
			if running > 1 {
				t.Fatalf("%d sets have pods at %s", running, w)
			}
		}
		w.mustFinish(t)
	})
}

func TestPercentagesRoundTowardsAvailability(t *testing.T) {
	w := newWorld(1, "25%", "25%")
	w.rollOut("broken")
	w.want(t, "1@1=1 broken@2=1 ReplicaSetUpdated")

	w = newWorld(3, "0", "10%")
	w.rollOut("broken")
	w.want(t, "1@1=2 broken@2=1 ReplicaSetUpdated")
}

func TestScalingDuringARolloutKeepsTheProportions(t *testing.T) {
	w := newWorld(10, "3", "2")
	w.rollOut("broken")
	w.want(t, "1@1=8 broken@2=5 ReplicaSetUpdated")
	w.d.Spec.Paused = true
	for _, c := range []struct {
		replicas int32
		want     string
	}{{15, "1@1=11 broken@2=7"}, {2, "1@1=3 broken@2=2"}, {0, "1@1=0 broken@2=0"}, {4, "1@1=0 broken@2=4"}} {
		w.d.Spec.Replicas = &c.replicas
		w.settle()
		w.want(t, c.want+" DeploymentPaused")
	}
}

func TestTheDeadlineRunsOnlyWhileARolloutIsStuck(t *testing.T) {
	w := newWorld(2, "1", "0")
	wait := func(d time.Duration) {
		w.now = w.now.Add(d)
		w.reconcile()
	}
	w.sets[0].Status.AvailableReplicas = 0
	wait(time.Hour)
	w.want(t, "1@1=2 NewReplicaSetAvailable")

	w.rollOut("broken")
	w.d.Spec.Paused = true
	wait(time.Hour)
	w.want(t, "1@1=2 broken@2=1 DeploymentPaused")
	w.d.Spec.Paused = false
	wait(time.Hour)
	wait(600 * time.Second)
	w.want(t, "1@1=2 broken@2=1 DeploymentResumed")
	wait(time.Second)
	w.want(t, "1@1=2 broken@2=1 ProgressDeadlineExceeded")

	w.rollOut("1")
	w.want(t, "1@3=2 broken@2=0 NewReplicaSetAvailable")
}

func TestHistoryDropsTheLowestRevision(t *testing.T) {
	w := newWorld(1, "1", "0")
	w.d.Spec.RevisionHistoryLimit = new(int32(2))
	for _, image := range []string{"2", "3", "1", "4", "1"} {
		w.rollOut(image)
	}
	w.want(t, "1@6=1 3@3=0 4@5=0 NewReplicaSetAvailable")
	if got := w.sets[0].Annotations[historyAnnotation]; got != "1,4" {
		t.Errorf("the first set's history is %q, want 1,4", got)
	}
}
