// Package fix describes how to mend a cause, and turns that into a command that is safe to paste.
package fix

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/yawl-dev/yawl/internal/why/snapshot"
)

// A Fix is advice in words, and the steps that carry it out if they can be known.
type Fix struct {
	Advice string
	Edits  []Edit
	// Then has the arguments of kubectl commands that follow the edits.
	Then [][]string
}

// An Edit changes one object.
type Edit struct {
	Object snapshot.Object
	// Anew is for fields that are immutable: the object is deleted and made again.
	Anew    bool
	changes []func(runtime.Object)
}

// Editable is a built-in object.
type Editable interface {
	snapshot.Object
	runtime.Object
}

// Advise makes a Fix of words alone. People paste those too, so the values lose any shell syntax.
func Advise(format string, values ...any) Fix {
	inert := func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_@%+=:,./ -", r) {
			return r
		}
		return '?'
	}
	plain := make([]any, len(values))
	for i, value := range values {
		plain[i] = strings.Map(inert, fmt.Sprint(value))
	}
	return Fix{Advice: fmt.Sprintf(format, plain...)}
}

// Change is an edit that change makes to a copy of obj.
func Change[T Editable](obj T, change func(T)) Edit {
	return Edit{Object: obj, changes: []func(runtime.Object){func(o runtime.Object) { change(o.(T)) }}}
}

// Remake is Change for fields that are immutable.
func Remake[T Editable](obj T, change func(T)) Edit {
	edit := Change(obj, change)
	edit.Anew = true
	return edit
}

// With adds an edit. Edits of one object become one.
func (f Fix) With(edit Edit) Fix {
	f.Edits = slices.Clone(f.Edits)
	i := slices.IndexFunc(f.Edits, func(e Edit) bool { return e.Object == edit.Object })
	if i < 0 {
		f.Edits = append(f.Edits, edit)
	} else {
		f.Edits[i].changes = slices.Concat(f.Edits[i].changes, edit.changes)
		f.Edits[i].Anew = f.Edits[i].Anew || edit.Anew
	}
	return f
}

// Run adds a kubectl command for a namespace, which may be empty.
func (f Fix) Run(namespace string, args ...string) Fix {
	f.Then = append(slices.Clone(f.Then), append(in(namespace), args...))
	return f
}

// On adds a kubectl command for one object, as in `delete pod/db-0`.
func (f Fix) On(obj snapshot.Object, verb string, args ...string) Fix {
	return f.Run(obj.GetNamespace(), slices.Concat(strings.Fields(verb), []string{snapshot.RefOf(obj).String()}, args)...)
}

// And returns a Fix that does both.
func (f Fix) And(other Fix) Fix {
	if !strings.Contains(f.Advice, other.Advice) {
		f.Advice += " " + other.Advice
	}
	for _, edit := range other.Edits {
		f = f.With(edit)
	}
	for _, args := range other.Then {
		if !slices.ContainsFunc(f.Then, func(have []string) bool { return slices.Equal(have, args) }) {
			f = f.Run("", args...)
		}
	}
	return f
}

// Command returns the steps as one line of shell, with kubectl as the given words.
// It is empty if there are none, or if an edit turns out to change nothing.
func (f Fix) Command(kubectl []string) string {
	call := func(args ...string) string { return shellescape.QuoteCommand(slices.Concat(kubectl, args)) }
	var steps []string
	for _, edit := range f.Edits {
		patch, ref := edit.Patch(), snapshot.RefOf(edit.Object)
		switch {
		case patch == "":
			return ""
		case edit.Anew:
			steps = append(steps, strings.Join([]string{
				call(append(in(ref.Namespace), "get", ref.String(), "-o", "json")...),
				call("patch", "--local", "-f", "-", "-o", "json", "-p", patch),
				call("replace", "--force", "-f", "-"),
			}, " | "))
		default:
			steps = append(steps, call(append(in(ref.Namespace), "patch", ref.String(), "-p", patch)...))
		}
	}
	for _, args := range f.Then {
		steps = append(steps, call(args...))
	}
	return strings.Join(steps, " && ")
}

func in(namespace string) []string {
	if namespace == "" {
		return nil
	}
	return []string{"-n", namespace}
}

// Patch returns the edit as a strategic merge patch, or nothing if it changes nothing.
func (e Edit) Patch() string {
	edited := e.Object.(runtime.Object).DeepCopyObject()
	for _, change := range e.changes {
		change(edited)
	}
	before, errBefore := runtime.DefaultUnstructuredConverter.ToUnstructured(e.Object)
	after, errAfter := runtime.DefaultUnstructuredConverter.ToUnstructured(edited)
	if errBefore != nil || errAfter != nil {
		return ""
	}
	// A list whose items lack their merge key, as a broken manifest may have, cannot be patched.
	patch, err := strategicpatch.CreateTwoWayMergeMapPatch(before, after, edited)
	if err != nil || len(patch) == 0 {
		return ""
	}
	trim(map[string]any(patch))
	text, _ := json.Marshal(patch) // it came from JSON
	return string(text)
}

// trim removes the directives that only restate what the rest of a patch says.
func trim(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(key string, _ any) bool {
			return strings.HasPrefix(key, "$setElementOrder/") || key == "$retainKeys"
		})
		for _, member := range value {
			trim(member)
		}
	case []any:
		for _, item := range value {
			trim(item)
		}
	}
}
