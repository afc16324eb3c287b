package openapi

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smdschema "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// Types gives server-side apply the schema of each kind in scheme.
func Types(scheme *runtime.Scheme) managedfields.TypeConverter {
	return &types{TypeConverter: managedfields.NewDeducedTypeConverter(), scheme: scheme}
}

type types struct {
	// TypeConverter is here for TypedToObject, which needs no schema.
	managedfields.TypeConverter
	scheme *runtime.Scheme
	byKind sync.Map // of schema.GroupVersionKind to func() (managedfields.TypeConverter, error)
}

func (t *types) ObjectToTyped(obj runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	kind := obj.GetObjectKind().GroupVersionKind()
	once, ok := t.byKind.Load(kind)
	if !ok {
		if !t.scheme.Recognizes(kind) {
			return nil, runtime.NewNotRegisteredErrForKind(t.scheme.Name(), kind)
		}
		once, _ = t.byKind.LoadOrStore(kind, sync.OnceValues(func() (managedfields.TypeConverter, error) { return t.build(kind) }))
	}
	converter, err := once.(func() (managedfields.TypeConverter, error))()
	if err != nil {
		return nil, err
	}
	return converter.ObjectToTyped(obj, options...)
}

func (t *types) build(kind schema.GroupVersionKind) (managedfields.TypeConverter, error) {
	name, err := t.scheme.ToOpenAPIDefinitionName(kind)
	if err != nil {
		return nil, err
	}
	loaded, err := load(v3Refs, name)
	if err != nil {
		return nil, err
	}
	models := make(map[string]*spec.Schema, len(loaded))
	for name, definition := range loaded {
		models[name] = &definition.Schema
	}
	converted, err := schemaconv.ToSchemaFromOpenAPI(models, false)
	if err != nil {
		return nil, err
	}
	return managedfields.NewSchemeTypeConverter(t.scheme, &typed.Parser{Schema: smdschema.Schema{Types: converted.Types}}), nil
}
