package kinds_test

import (
	mathrand "math/rand"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"

	"github.com/yawl-dev/yawl/internal/api/kind"
	"github.com/yawl-dev/yawl/internal/api/kinds"
)

// words are likelier than random text to get past a first check, and to name a branch.
var words = strings.Fields(`a b.example.com example.com/a * / /a 10.0.0.1 10.0.0.0/8 fd00::/64 50% true TCP IPv4 Always Never None
	Exists In Prefix Resource Object Limited Exempt Queue User ServiceAccount Approved Issued JSONPatch Namespace
	ClusterIP NodePort LoadBalancer ExternalName RollingUpdate Indexed cpu memory`)

func filler(seed int64) *randfill.Filler {
	return randfill.New().RandSource(mathrand.NewSource(seed)).NilChance(0.2+0.2*float64(seed%4)).NumElements(0, 2).Funcs(
		func(s *string, c randfill.Continue) { *s = word(c) },
		func(n *int32, c randfill.Continue) { *n = c.Int31n(5) - 1 },
		func(q *apiresource.Quantity, c randfill.Continue) {
			*q = *apiresource.NewMilliQuantity(c.Int63n(3000)-1000, apiresource.DecimalSI)
		},
		func(raw *runtime.RawExtension, c randfill.Continue) { raw.Raw = []byte(word(c)) },
	)
}

func word(c randfill.Continue) string {
	if c.Intn(5) == 0 {
		return c.String(c.Intn(3))
	}
	return words[c.Intn(len(words))]
}

// nameEnumerations puts words into fields of named string types, which the filler's function for strings does not reach.
func nameEnumerations(v reflect.Value, r *mathrand.Rand) {
	switch v.Kind() {
	case reflect.String:
		if v.CanSet() && v.Type().PkgPath() != "" {
			v.SetString(words[r.Intn(len(words))])
		}
	case reflect.Pointer:
		nameEnumerations(v.Elem(), r)
	case reflect.Slice:
		for i := range v.Len() {
			nameEnumerations(v.Index(i), r)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			nameEnumerations(v.Field(i), r)
		}
	}
}

func TestRandomObjectsNeverPanic(t *testing.T) {
	for _, k := range kinds.All() {
		t.Run(k.Resource, func(t *testing.T) {
			for seed := range int64(100) {
				exercise(t, k, seed)
			}
		})
	}
}

func exercise(t *testing.T, k kind.Any, seed int64) {
	fill, r := filler(seed), mathrand.New(mathrand.NewSource(seed))
	random := func(obj kind.Object) kind.Object {
		fill.Fill(obj)
		nameEnumerations(reflect.ValueOf(obj), r)
		return obj
	}
	clone := func(obj kind.Object) kind.Object { return obj.DeepCopyObject().(kind.Object) }
	obj, old := random(k.New()), random(k.New())
	k.Default(obj)
	k.Default(old)

	again := clone(obj)
	if k.Default(again); !equality.Semantic.DeepEqual(obj, again) {
		t.Errorf("seed %d: defaults changed an object that already had them", seed)
	}

	created := clone(obj)
	k.BeforeCreate(t.Context(), created)
	k.CheckCreate(created)
	for _, part := range append(k.Subresources(), k.Whole()) {
		for _, updated := range []kind.Object{clone(obj), clone(old)} {
			k.BeforeUpdate(t.Context(), part, updated, old)
			part.Validate(updated, old)
		}
	}
	for _, view := range k.Views {
		view.From(clone(obj))
		shown := random(view.New())
		view.Default(shown)
		stored := view.To(shown)
		k.CheckCreate(stored)
		view.Rules.ValidateCreate(stored)
		view.Rules.ValidateUpdate(stored, old)
	}
}
