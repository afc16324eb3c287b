package rules

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

func showLabels(set map[string]string) string { return labels.Set(set).String() }

// list joins the first few items as a sentence does.
func list[T any](items []T) string {
	const most = 6
	words := each(items[:min(len(items), most)], func(item T) string { return fmt.Sprint(item) })
	switch {
	case len(items) <= 1:
		return strings.Join(words, "")
	case len(items) > most:
		words = append(words, fmt.Sprintf("%d more", len(items)-most))
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

func orNone(text string) string { return cmp.Or(text, "none") }

// say is a sentence, or nothing if any of the values is empty.
func say(format string, values ...string) string {
	if slices.Contains(values, "") {
		return ""
	}
	return fmt.Sprintf(format, each(values, func(value string) any { return value })...)
}

// lazily compiles a pattern on first use, since every start of yawl would otherwise pay for all of them.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func ref(obj snapshot.Object) snapshot.Ref { return snapshot.RefOf(obj) }

func via(objects ...snapshot.Object) []snapshot.Ref { return each(objects, ref) }

// viaAbsent leads to an object that need not exist.
func viaAbsent[T snapshot.Object](namespace, name string) []snapshot.Ref {
	return []snapshot.Ref{snapshot.RefTo[T](namespace, name)}
}

// seenFrom names an object, with its namespace if that is another.
func seenFrom(namespace string, obj snapshot.Object) string {
	if other := obj.GetNamespace(); other != "" && other != namespace {
		return fmt.Sprintf("%s in namespace %s", ref(obj), other)
	}
	return ref(obj).String()
}

func names[T snapshot.Object](objects []T) []string {
	return each(objects, func(obj T) string { return obj.GetName() })
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func unique[T cmp.Ordered](items []T) []T { return slices.Compact(slices.Sorted(slices.Values(items))) }

func where[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func each[T, U any](items []T, f func(T) U) (mapped []U) {
	for _, item := range items {
		mapped = append(mapped, f(item))
	}
	return mapped
}

// find returns the first item that is wanted, or the zero value.
func find[T any](items []T, wanted func(T) bool) (found T) {
	if i := slices.IndexFunc(items, wanted); i >= 0 {
		return items[i]
	}
	return found
}

// ofType returns the items whose dynamic type is T.
func ofType[T, I any](items []I) (typed []T) {
	for _, item := range items {
		if item, ok := any(item).(T); ok {
			typed = append(typed, item)
		}
	}
	return typed
}
