// Package why leads from a symptom to its root causes.
//
// It walks from an object along what that waits for, until a cause has no deeper
// one or the walk comes back to where it has been, which is a deadlock. What is
// known of Kubernetes is in package rules, and all reading in package snapshot.
package why

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/why/rules"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// maxDepth bounds a chain of waits, which a dump could make as long as it likes.
const maxDepth = 24

// A found is a finding, with the way to it.
type found struct {
	rules.Finding
	chain []snapshot.Ref
	// examined is the object that the rule looked at, and subject the one to mend.
	examined snapshot.Object
	subject  snapshot.Ref
	// others have the same cause.
	others []snapshot.Ref
}

// An outcome is what came of one object and all that it waits for.
type outcome struct {
	explained, unexplained bool
	own                    []*found
}

type walk struct {
	scene    *rules.Scene
	path     []snapshot.Object
	outcomes map[snapshot.Object]*outcome
	alike    map[rules.Likeness]*outcome
	found    []*found
	// stuck describes the objects that are stuck for no known cause.
	stuck []string
}

func newWalk(scene *rules.Scene) *walk {
	return &walk{scene: scene, outcomes: map[snapshot.Object]*outcome{}, alike: map[rules.Likeness]*outcome{}}
}

func (w *walk) visit(obj snapshot.Object) *outcome {
	if at := slices.Index(w.path, obj); at >= 0 {
		deadlocks := w.scene.Deadlock(w.path[at:])
		for _, f := range deadlocks {
			f.Via = []snapshot.Ref{snapshot.RefOf(obj)}
			w.record(obj, f)
		}
		return &outcome{explained: deadlocks != nil}
	}
	if known := w.outcomes[obj]; known != nil {
		return known
	}
	o := &outcome{}
	if len(w.path) >= maxDepth {
		return o
	}
	w.outcomes[obj] = o
	if pod, ok := obj.(*corev1.Pod); ok {
		if likeness := w.scene.LikenessOf(pod); w.alike[likeness] != nil {
			*o = *w.alike[likeness]
			for _, f := range o.own {
				f.others = append(f.others, snapshot.RefOf(obj))
			}
			return o
		} else if likeness != 0 {
			w.alike[likeness] = o
		}
	}
	w.path = append(w.path, obj)
	w.examine(obj, o)
	w.path = w.path[:len(w.path)-1]
	return o
}

func (w *walk) examine(obj snapshot.Object, o *outcome) {
	result := w.scene.Examine(obj)
	keep := func(shallow bool) {
		for _, f := range result.Findings {
			if f.Shallow == shallow {
				o.own, o.explained = append(o.own, w.record(obj, f)), true
			}
		}
	}
	keep(false)
	for _, next := range result.WaitsFor {
		deeper := w.visit(next)
		o.explained, o.unexplained = o.explained || deeper.explained, o.unexplained || deeper.unexplained
	}
	if !o.explained {
		keep(true)
	}
	if !o.explained && !o.unexplained && result.Stuck != "" {
		o.unexplained = true
		w.stuck = append(w.stuck, "the reason why "+snapshot.RefOf(obj).String()+" is stuck, which no rule knows: "+result.Stuck)
	}
}

func (w *walk) record(obj snapshot.Object, finding rules.Finding) *found {
	f := &found{Finding: finding, examined: w.scene.Real(obj), subject: snapshot.RefOf(w.scene.Top(obj))}
	for _, step := range w.path {
		f.chain = append(f.chain, snapshot.RefOf(w.scene.Real(step)))
	}
	f.chain = slices.Compact(append(f.chain, finding.Via...))
	if len(f.Fix.Edits) > 0 {
		f.subject = snapshot.RefOf(f.Fix.Edits[0].Object)
	} else if len(f.Via) > 0 {
		f.subject = f.Via[len(f.Via)-1]
	}
	w.found = append(w.found, f)
	return f
}

// merged returns the findings, deepest first. Those that say the same are one, and so are those that one edit mends.
func (w *walk) merged() []*found {
	type statement struct {
		rule    *rules.Rule
		subject snapshot.Ref
		summary string
	}
	said := map[statement]*found{}
	edited := map[snapshot.Ref]*found{}
	var merged []*found
	for _, f := range w.found {
		key := statement{f.Rule, f.subject, f.Summary}
		if _, isPod := f.examined.(*corev1.Pod); isPod && f.subject == snapshot.RefOf(f.examined) {
			key.subject.Name = "" // pods without an owner, with one fault
		}
		if first := said[key]; first != nil {
			if f.examined != first.examined {
				first.others = append(append(first.others, snapshot.RefOf(f.examined)), f.others...)
			}
			continue
		}
		said[key] = f
		const mostInOne = 600 // bytes of summary
		if first := edited[f.subject]; first != nil && len(f.Fix.Edits) > 0 && len(first.Summary) < mostInOne {
			if f.examined == first.examined || f.Rule != first.Rule {
				first.Summary += " " + f.Summary
				first.Evidence, first.Fix, first.Likely = slices.Concat(first.Evidence, f.Evidence), first.Fix.And(f.Fix), first.Likely && f.Likely
			} else {
				first.others, first.Fix = append(first.others, snapshot.RefOf(f.examined)), first.Fix.And(f.Fix)
			}
			continue
		}
		if len(f.Fix.Edits) > 0 {
			edited[f.subject] = f
		}
		merged = append(merged, f)
	}
	slices.SortStableFunc(merged, func(a, b *found) int { return len(b.chain) - len(a.chain) })
	return merged
}
