package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// A conduct is how a simulated container behaves.
type conduct struct {
	// lasts is how long each run takes to end with the next of codes, or the last of them. Zero is for ever.
	lasts time.Duration
	codes []int32
	// lingers is the time from the stop signal to the end.
	lingers time.Duration
	// hook is the time that each of its hooks takes.
	hook      time.Duration
	hookFails bool
	// noImage is for how long pulls fail.
	noImage time.Duration
}

// A sim plays the node's part for one pod, in simulated time.
type sim struct {
	*State
	conducts   map[string]conduct
	now        time.Time
	pending    []happening
	transcript []string
	status     corev1.PodStatus
	// check is called before each action.
	check func(Action)
}

type happening struct {
	at time.Time
	do func()
}

func newSim(spec string, conducts map[string]conduct) *sim {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p", Namespace: "default", UID: "1"}}
	if err := yaml.UnmarshalStrict([]byte(spec), &pod.Spec); err != nil {
		panic(err)
	}
	return simOf(pod, conducts)
}

func simOf(pod *corev1.Pod, conducts map[string]conduct) *sim {
	if pod.Spec.RestartPolicy == "" {
		pod.Spec.RestartPolicy = corev1.RestartPolicyAlways
	}
	return &sim{State: New(pod, epoch), conducts: conducts, now: epoch, check: func(Action) {}}
}

func (s *sim) after(d time.Duration, do func()) {
	s.pending = append(s.pending, happening{s.now.Add(d), do})
	slices.SortStableFunc(s.pending, func(a, b happening) int { return a.at.Compare(b.at) })
}

func (s *sim) note(words ...any) {
	s.transcript = append(s.transcript, strings.TrimSpace(fmt.Sprintln(append([]any{s.now.Sub(epoch)}, words...)...)))
}

func (s *sim) edit(change func(*corev1.Pod)) {
	pod := s.Pod.DeepCopy()
	change(pod)
	s.SetPod(pod)
}

func (s *sim) delete(grace int64) {
	s.edit(func(pod *corev1.Pod) {
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(s.now)), &grace
	})
}

// until runs the pod up to that much time after its start.
func (s *sim) until(d time.Duration) *sim {
	for end := epoch.Add(d); ; {
		actions, next := Plan(s.State, s.now)
		for _, a := range actions {
			s.check(a)
			s.Begin(a, s.now)
			s.carryOut(a)
		}
		if len(actions) > 0 {
			continue
		}
		s.status = Status(s.State, &s.status, "192.0.2.1", s.now)
		switch {
		case len(s.pending) > 0 && !s.pending[0].at.After(end) && (next.IsZero() || !s.pending[0].at.After(next)):
			h := s.pending[0]
			s.now, s.pending = h.at, s.pending[1:]
			h.do()
		case !next.IsZero() && !next.After(end):
			s.now = next
		default:
			s.now = end
			return s
		}
	}
}

func (s *sim) carryOut(a Action) {
	name, how := a.Container, s.conducts[a.Container]
	s.note(strings.TrimSpace(fmt.Sprint(a.Verb, " ", name)), a.Cause)
	switch a.Verb {
	case Prepare:
		s.after(0, func() { s.Prepared("10.0.0.2", SizeOf(s.Pod)) })
	case Release:
		s.after(0, s.Released)
	case Resize:
		s.Resized(nil, s.now)
	case Start:
		s.after(0, func() { s.launch(name) })
	case Stop:
		if run := s.Containers[name].Current; run.Stopping.InPreStop {
			s.after(how.hook, run.PreStopReturned)
		}
	case Signal:
		s.exitAfter(how.lingers, name, 0)
	case Kill:
		s.exitAfter(0, name, 137)
	}
}

func (s *sim) launch(name string) {
	spec, _ := SpecOf(s.Pod, name)
	c, how := s.Containers[name], s.conducts[name]
	if s.now.Sub(epoch) < how.noImage {
		s.StartFailed(name, ErrImagePull, "not found", s.now)
		return
	}
	run := &Run{ID: fmt.Sprint(name, c.NextAttempt()), Attempt: c.NextAttempt(), Image: spec.Image, Resources: spec.Resources}
	c.Next = run
	s.Launched(name, s.now)
	if run.InPostStart {
		s.after(how.hook, func() { s.PostStartReturned(name, run, !how.hookFails) })
	}
	if how.lasts > 0 {
		codes := append([]int32{0}, how.codes...)
		s.exitAfter(how.lasts, name, codes[min(int(run.Attempt)+1, len(codes)-1)])
	}
}

func (s *sim) exitAfter(d time.Duration, name string, code int32) {
	run := s.Containers[name].Current
	s.after(d, func() {
		if run.Running() {
			s.note(name, "exits", code)
			s.Exited(name, Exit{Code: code, At: s.now})
		}
	})
}
