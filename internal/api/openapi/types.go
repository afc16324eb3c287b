package openapi

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smdschema "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/yawl-dev/yawl/internal/base/memory"
)

// Types gives server-side apply the schema of each kind in scheme.
func Types(scheme *runtime.Scheme) managedfields.TypeConverter {
	return &types{TypeConverter: managedfields.NewDeducedTypeConverter(), scheme: scheme}
}

type types struct {
	// TypeConverter is here for TypedToObject, which needs no schema.
	managedfields.TypeConverter
	scheme *runtime.Scheme
	byKind memo[schema.GroupVersionKind, typed.ParseableType]
}

func (t *types) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	memory.GrowStack() // This is the first code of ours on the goroutine that the library starts for each write.
	of, err := t.typeOf(obj.GetObjectKind().GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if loose, ok := obj.(runtime.Unstructured); ok {
		return of.FromUnstructured(loose.UnstructuredContent(), options...)
	} else if !slices.Contains(options, typed.AllowDuplicates) {
		return of.FromStructured(obj, options...)
	}
	// A Go value fits the schema that was generated from its type. Checking that would take a tenth of each write.
	reflected, err := value.NewValueReflect(obj)
	if err != nil {
		return nil, err
	}
	return typed.AsTypedUnvalidated(reflected, of.Schema, of.TypeRef), nil //nolint:staticcheck // the only way to skip that check
}

func (t *types) typeOf(kind schema.GroupVersionKind) (typed.ParseableType, error) {
	return t.byKind.get(kind, func() (typed.ParseableType, error) {
		name, err := t.scheme.ToOpenAPIDefinitionName(kind)
		if err != nil {
			return typed.ParseableType{}, err
		}
		return buildType(name)
	})
}

// Prepare does ahead of need most of what the first write of each of these kinds would wait for.
func Prepare(objects ...util.OpenAPIModelNamer) {
	for _, obj := range objects {
		_, _ = buildType(obj.OpenAPIModelName()) // the write reports an error
	}
}

func buildType(name string) (typed.ParseableType, error) {
	parser := new(typed.Parser)
	for names, i := []string{name}, 0; i < len(names); i++ {
		p, err := parts.get(names[i], func() (part, error) { return convert(names[i]) })
		if err != nil {
			return typed.ParseableType{}, err
		}
		for _, def := range p.types {
			// Each part repeats the types that the library has built in.
			if i == 0 || def.Name == names[i] {
				parser.Schema.Types = append(parser.Schema.Types, def)
			}
		}
		for _, needed := range p.needs {
			if !slices.Contains(names, needed) {
				names = append(names, needed)
			}
		}
	}
	return parser.Type(name), nil
}

// A part is one definition, as server-side apply wants it.
type part struct {
	types []smdschema.TypeDef
	needs []string
}

// parts are shared by the kinds: all have an ObjectMeta, and all workloads a PodSpec.
var parts memo[string, part]

func convert(name string) (part, error) {
	definition, err := read(name, v3Refs)
	if err != nil {
		return part{}, err
	}
	converted, err := schemaconv.ToSchemaFromOpenAPI(map[string]*spec.Schema{name: &definition.Schema}, false)
	if err != nil {
		return part{}, err
	}
	return part{converted.Types, definition.Dependencies}, nil
}

// A memo makes the value of each key once. Its zero value is ready.
type memo[K comparable, V any] struct{ values sync.Map }

func (m *memo[K, V]) get(key K, build func() (V, error)) (V, error) {
	once, ok := m.values.Load(key)
	if !ok {
		once, _ = m.values.LoadOrStore(key, sync.OnceValues(build))
	}
	return once.(func() (V, error))()
}
