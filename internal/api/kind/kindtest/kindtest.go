// Package kindtest puts objects through the steps of a write, without a server,
// so that the rules of a kind are tested one to a line:
//
//	lease := kindtest.Of(t, coordination.Lease, `spec: {leaseDurationSeconds: 15}`)
//	lease.Create(`spec.leaseDurationSeconds = 0`, "spec.leaseDurationSeconds: Invalid")
//	lease.Update(`spec.holderIdentity = a; spec.leaseTransitions = 1`).Has(`spec.holderIdentity = a`)
//
// Edits are `path = YAML`, separated by "; ". A null removes a field, an index one past
// the end appends, and a key with dots goes in brackets. Errors are `path: type`, with
// the type as in a Status cause but without "FieldValue". Every error must be expected.
package kindtest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/yaml"

	"github.com/yawl-dev/yawl/internal/api/kind"
)

// User is the name of the user who makes every request.
const User = "tester"

// Long is a well-formed name, but longer than any name may be.
var Long = strings.Repeat("a", 300)

// An Object is the outcome of a write, and the starting point of further ones. Writes never change it.
type Object struct {
	t    *testing.T
	kind kind.Any
	// manifest is what Create edits, and stored is what the other writes edit.
	manifest []byte
	stored   kind.Object
}

// Of creates the object in manifest, which must be valid and stay so when written back.
// Unless the manifest says otherwise it is named "example", in the namespace "default".
func Of[T kind.Object](t *testing.T, k kind.Kind[T], manifest string) Object {
	t.Helper()
	o := Object{t: t, kind: k.Any(), manifest: []byte(manifest)}
	o = o.Create("")
	o.Update("")
	return o
}

// Create creates the edited manifest, and expects exactly the errors in want.
func (o Object) Create(edits string, want ...string) Object {
	o.t.Helper()
	o.manifest = o.edit(o.manifest, edits)
	o.stored = o.decode(o.manifest)
	o.kind.BeforeCreate(o.context(), o.stored)
	o.expect(o.kind.CheckCreate(o.stored), want)
	return o
}

// Update writes back the edited stored object, and expects exactly the errors in want.
func (o Object) Update(edits string, want ...string) Object {
	o.t.Helper()
	return o.write(o.kind.Whole(), edits, want)
}

// Status is Update through the status subresource.
func (o Object) Status(edits string, want ...string) Object {
	o.t.Helper()
	return o.Part("status", edits, want...)
}

// Part is Update through the named subresource.
func (o Object) Part(name, edits string, want ...string) Object {
	o.t.Helper()
	parts := o.kind.Subresources()
	i := slices.IndexFunc(parts, func(p kind.Part[kind.Object]) bool { return p.Name == name })
	if i < 0 {
		o.t.Fatalf("%s has no subresource %q", o.kind.Resource, name)
	}
	return o.write(parts[i], edits, want)
}

// Stored returns the object as the write left it.
func (o Object) Stored() kind.Object { return o.stored }

// Has expects the stored object to hold these values, written as edits. A null expects no value.
func (o Object) Has(values string) Object {
	o.t.Helper()
	doc := o.parse(o.encode(o.stored))
	for _, a := range o.assignments(values) {
		if got, want := o.encode(get(doc, a.path)), o.encode(a.value); string(got) != string(want) {
			o.t.Errorf("%s is %s, want %s", strings.Join(a.path, "."), got, want)
		}
	}
	return o
}

// Warns expects one warning for each of parts, in order, that contains it.
func (o Object) Warns(parts ...string) Object {
	o.t.Helper()
	if got := o.kind.Warnings(o.stored); !slices.EqualFunc(got, parts, strings.Contains) {
		o.t.Errorf("warnings are %q, want %q", got, parts)
	}
	return o
}

// Row expects these cells of `kubectl get -o wide`, separated by " | ", without Name and Age.
func (o Object) Row(want string) Object {
	o.t.Helper()
	var cells []string
	for _, c := range o.kind.Columns {
		if c.Name != "Name" && c.Name != "Age" {
			cells = append(cells, fmt.Sprint(c.Cell(o.stored)))
		}
	}
	if got := strings.Join(cells, " | "); got != want {
		o.t.Errorf("row is %q, want %q", got, want)
	}
	return o
}

func (o Object) write(part kind.Part[kind.Object], edits string, want []string) Object {
	o.t.Helper()
	old := o.decode(o.encode(o.stored))
	o.stored = o.decode(o.edit(o.encode(old), edits))
	o.kind.BeforeUpdate(o.context(), part, o.stored, old)
	o.expect(part.Validate(o.stored, old), want)
	return o
}

func (o Object) expect(errs field.ErrorList, want []string) {
	o.t.Helper()
	var got []string
	for _, err := range errs {
		got = append(got, err.Field+": "+strings.TrimPrefix(string(err.Type), "FieldValue"))
	}
	slices.Sort(got)
	if !slices.Equal(slices.Compact(got), slices.Sorted(slices.Values(want))) {
		o.t.Errorf("want errors %q, got %v", want, errs.ToAggregate())
	}
}

func (o Object) context() context.Context {
	return request.WithUser(o.t.Context(), &user.DefaultInfo{Name: User, Groups: []string{user.AllAuthenticated}})
}

func (o Object) decode(manifest []byte) kind.Object {
	o.t.Helper()
	obj := o.kind.New()
	obj.SetName("example")
	if o.kind.Namespaced {
		obj.SetNamespace("default")
	}
	if err := yaml.UnmarshalStrict(manifest, obj); err != nil {
		o.t.Fatal(err)
	}
	o.kind.Default(obj)
	return obj
}

func (o Object) encode(value any) []byte {
	o.t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		o.t.Fatal(err)
	}
	return text
}
