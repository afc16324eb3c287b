// Package openapi describes the API: as schemas for server-side apply, and as
// the documents under /openapi. Nothing is built before somebody needs it.
package openapi

import (
	"archive/zip"
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"sync"

	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

//go:generate ./generate/generate.sh

//go:embed definitions.zip
var packed []byte

var archive = sync.OnceValues(func() (*zip.Reader, error) {
	return zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
})

// Where the references of a definition point.
const (
	v2Refs = "#/definitions/"
	v3Refs = "#/components/schemas/"
)

// definitions are schemas by model name, such as io.k8s.api.core.v1.Pod.
type definitions = map[string]common.OpenAPIDefinition

// load reads the named definitions and all that they refer to.
func load(refs string, names ...string) (definitions, error) {
	loaded := definitions{}
	for i := 0; i < len(names); i++ {
		if _, done := loaded[names[i]]; done {
			continue
		}
		definition, err := read(names[i], refs)
		if err != nil {
			return nil, err
		}
		loaded[names[i]] = definition
		names = append(names, definition.Dependencies...)
	}
	return loaded, nil
}

func read(name, refs string) (definition common.OpenAPIDefinition, err error) {
	files, err := archive()
	if err != nil {
		return definition, err
	}
	text, err := fs.ReadFile(files, name)
	if err != nil {
		return definition, fmt.Errorf("OpenAPI definition: %w", err)
	}
	text = bytes.ReplaceAll(text, []byte(`"$ref":"`+v2Refs), []byte(`"$ref":"`+refs))
	if err := json.Unmarshal(text, &definition); err != nil {
		return definition, fmt.Errorf("OpenAPI definition %s: %w", name, err)
	}
	// The few types that v2 cannot express carry a second schema, which the builders expect to be typed.
	if _, has := definition.Schema.Extensions[common.ExtensionV2Schema]; has {
		var v2 spec.Schema
		err = definition.Schema.Extensions.GetObject(common.ExtensionV2Schema, &v2)
		definition.Schema.Extensions[common.ExtensionV2Schema] = v2
	}
	return definition, err
}
