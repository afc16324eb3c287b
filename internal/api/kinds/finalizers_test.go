package kinds_test

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/yawl-dev/yawl/internal/api/kind"
	"github.com/yawl-dev/yawl/internal/api/kinds"
)

func TestFinalizersNeedADomain(t *testing.T) {
	all := kinds.All()
	for _, c := range []struct {
		resource, finalizer string
		refused             bool
	}{
		{"configmaps", "cleanup", true},
		{"configmaps", "example.com/cleanup", false},
		{"configmaps", "orphan", false},
		{"leases", "cleanup", false},
	} {
		k := all[slices.IndexFunc(all, func(k kind.Any) bool { return k.Resource == c.resource })]
		obj := k.New()
		obj.SetFinalizers([]string{c.finalizer})
		refused := slices.ContainsFunc(k.Validate(obj), func(err *field.Error) bool { return err.Field == "metadata.finalizers[0]" })
		if refused != c.refused {
			t.Errorf("%s with the finalizer %q: refused is %v, want %v", c.resource, c.finalizer, refused, c.refused)
		}
	}
}
