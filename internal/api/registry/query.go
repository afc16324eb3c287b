package registry

import (
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// queryCodec reads the options of subresources, such as PodLogOptions, from a
// query string by their JSON names. k8s.io/api publishes no conversions for them.
type queryCodec struct{ runtime.ParameterCodec }

func newQueryCodec(scheme *runtime.Scheme) queryCodec {
	return queryCodec{runtime.NewParameterCodec(scheme)}
}

func (queryCodec) DecodeParameters(query url.Values, _ schema.GroupVersion, into runtime.Object) error {
	for field, value := range reflect.ValueOf(into).Elem().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if texts := query[name]; name != "" && len(texts) > 0 {
			if err := decodeParameter(texts, value.Addr().Interface()); err != nil {
				return fmt.Errorf("parameter %s: %w", name, err)
			}
		}
	}
	return nil
}

func decodeParameter(texts []string, into any) error {
	switch v := into.(type) {
	case *string:
		*v = texts[0]
	case **string:
		*v = &texts[0]
	case *[]string:
		*v = texts
	case *bool:
		return runtime.Convert_Slice_string_To_bool(&texts, v, nil)
	case **int64:
		return runtime.Convert_Slice_string_To_Pointer_int64(&texts, v, nil)
	case **metav1.Time:
		return metav1.Convert_Slice_string_To_Pointer_v1_Time(&texts, v, nil)
	case *[]int32:
		for text := range strings.SplitSeq(strings.Join(texts, ","), ",") {
			port, err := strconv.ParseUint(text, 10, 16)
			if err != nil {
				return err
			}
			*v = append(*v, int32(port))
		}
	default:
		return fmt.Errorf("cannot be read into %T", into)
	}
	return nil
}
