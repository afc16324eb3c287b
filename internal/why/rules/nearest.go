package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"

	"github.com/yawl-dev/yawl/internal/why/fix"
	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// maxName is the length of the longest name in Kubernetes. Longer text is near nothing.
const maxName = 317

// distance says how far have is from want, and whether it is near enough to be a slip: a letter or two, or an affix.
func distance(want, have string) (int, bool) {
	if len(want) > maxName || len(have) > maxName {
		return 0, false
	}
	fold := func(r rune) rune {
		if r == '_' || r == '.' {
			return '-'
		}
		return r
	}
	short, long := strings.Map(fold, strings.ToLower(want)), strings.Map(fold, strings.ToLower(have))
	if len(short) > len(long) {
		short, long = long, short
	}
	const letters, shortest = 2, 3
	if short == long || len(short) >= shortest && (strings.HasPrefix(long, short) || strings.HasSuffix(long, short)) ||
		strings.HasPrefix(long, short+"-") || strings.HasSuffix(long, "-"+short) {
		return len(long) - len(short), true
	}
	if len(long)-len(short) > letters {
		return 0, false
	}
	d := levenshtein.ComputeDistance(short, long)
	swapped := slices.Equal(slices.Sorted(slices.Values([]byte(short))), slices.Sorted(slices.Values([]byte(long))))
	return d, d <= letters && (d <= len(long)/2 || swapped)
}

// nearest returns the candidate that want is most likely a slip for, or nothing.
func nearest(want string, candidates []string) (best string) {
	least := 0
	for _, candidate := range candidates {
		if d, near := distance(want, candidate); near && candidate != want && (best == "" || d < least) {
			best, least = candidate, d
		}
	}
	return best
}

// intended is nearest, or else the only candidate.
func intended(want string, candidates []string) string {
	if len(candidates) == 1 && candidates[0] != want {
		return candidates[0]
	}
	return nearest(want, candidates)
}

// mendLabels returns the selector nearest to want that have satisfies, and how far off want is.
// It is nil if they have too little in common.
func mendLabels(want, have map[string]string) (mended map[string]string, cost int) {
	const renaming, unrelated = 10, 100
	mended = map[string]string{}
	related := false
	for _, key := range sortedKeys(want) {
		value, has := have[key]
		if d, near := distance(want[key], value); has && near {
			mended[key], cost, related = value, cost+d, true
			if value != want[key] {
				cost++
			}
		} else if other := renamed(key, want[key], have); other != "" {
			mended[other], cost, related = have[other], cost+renaming, true
		} else if cost += unrelated; has {
			mended[key] = value
		}
	}
	if !related {
		return nil, 0
	}
	return mended, cost
}

// renamed returns another key that has the value, preferring one that is spelt nearly as key.
func renamed(key, value string, have map[string]string) string {
	keys := where(sortedKeys(have), func(other string) bool { return have[other] == value })
	if near := nearest(key, keys); near != "" || len(keys) == 0 || slices.Contains([]string{"", "true", "false"}, value) {
		return near
	}
	return keys[0]
}

// nearestPod returns the pod whose labels come nearest to a selector, and the selector that it would match.
func (s *Scene) nearestPod(namespace string, selector map[string]string, except *corev1.Pod) (best *corev1.Pod, mended map[string]string) {
	least := 0
	for _, pod := range s.sampleIn(namespace) {
		if labels, cost := mendLabels(selector, pod.Labels); labels != nil && (best == nil || cost < least) && (except == nil || !s.siblings(pod, except)) {
			best, mended, least = pod, labels, cost
		}
	}
	return best, mended
}

// labelsIn says what labels there are to select, for when none comes near.
func (s *Scene) labelsIn(namespace string) string {
	return say("the pods here have %s", list(each(s.sampleIn(namespace), func(pod *corev1.Pod) string { return orNone(showLabels(pod.Labels)) })))
}

// An absence is an object that something names, and that does not exist.
type absence struct {
	Finding
	// near is the name that was probably meant, if any.
	near string
}

// absent looks for an object that user names, and returns nil if it exists or may exist.
// Manifests are only a part of their cluster, so among them nothing but a near miss counts.
func absent[T snapshot.Object](s *Scene, user, namespace, name string) *absence {
	kind := snapshot.KindOf[T]()
	known := knows[T](s, namespace)
	if s.Find(kind, namespace, name) != nil {
		return nil
	}
	others := where(names(all[T](s, namespace)), func(other string) bool { return other != "kube-root-ca.crt" })
	a := &absence{near: nearest(name, others), Finding: Finding{
		Via: viaAbsent[T](namespace, name), Likely: !known,
		Summary: fmt.Sprintf("%s names the %s %s, which does not exist.", user, kind.Kind, name),
		Fix:     fix.Advise("Create the %s %s, or correct the name.", kind.Kind, name),
	}}
	if d, _ := distance(name, a.near); !known && (!s.Offline || a.near == "" || d > 2) {
		return nil
	}
	if a.near != "" {
		a.Evidence = []string{fmt.Sprintf("the nearest %s is %s", kind.Kind, a.near)}
		a.Fix = fix.Advise("Use %s, or create %s.", a.near, name)
		return a
	}
	if a.Evidence = []string{say("those that exist are %s", list(others))}; !kind.Namespaced {
		return a
	}
	// Secrets are not listed in all namespaces for the sake of a hint.
	for _, ns := range all[*corev1.Namespace](s, "") {
		if kind != snapshot.KindOf[*corev1.Secret]() && s.Knows(kind, "") && s.Find(kind, ns.Name, name) != nil {
			a.Evidence = []string{fmt.Sprintf("there is one of that name in namespace %s, but it is looked for in %s", ns.Name, namespace)}
		}
	}
	return a
}

// reportAbsent reports a name in a pod's spec that is that of no T. rename puts another in its place.
// It returns the finding, which may be amended, or nil.
func reportAbsent[T snapshot.Object](p *pass, pod *corev1.Pod, name string, rename func(spec *corev1.PodSpec, to string)) *Finding {
	a := absent[T](p.Scene, "The pod", pod.Namespace, name)
	if a == nil {
		return nil
	}
	if a.near != "" {
		a.Fix = p.editSpec(pod, a.Fix, func(spec *corev1.PodSpec) { rename(spec, a.near) })
	}
	p.report(a.Finding)
	return &p.Findings[len(p.Findings)-1]
}

// Nearest returns the name among objects that want is most likely a slip for, or nothing.
func Nearest(want string, objects []snapshot.Object) string { return nearest(want, names(objects)) }
