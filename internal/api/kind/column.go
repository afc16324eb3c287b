package kind

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
)

// A Column is one column of `kubectl get`.
type Column[T Object] struct {
	metav1.TableColumnDefinition
	// Cell returns a value of the definition's type.
	Cell func(obj T) any
}

// Text declares a column of strings.
func Text[T Object](name string, cell func(T) string) Column[T] { return column(name, "string", cell) }

// Number declares a column of integers.
func Number[T Object](name string, cell func(T) int64) Column[T] {
	return column(name, "integer", cell)
}

// Flag declares a column of booleans.
func Flag[T Object](name string, cell func(T) bool) Column[T] { return column(name, "boolean", cell) }

func column[T Object, V any](name, openAPIType string, cell func(T) V) Column[T] {
	return Column[T]{metav1.TableColumnDefinition{Name: name, Type: openAPIType}, func(obj T) any { return cell(obj) }}
}

// Wide returns the column as one that only `-o wide` shows.
func (c Column[T]) Wide() Column[T] {
	c.Priority = 1
	return c
}

// NameColumn is the column that kubectl prefixes with the kind.
func NameColumn[T Object]() Column[T] {
	c := Text("Name", func(obj T) string { return obj.GetName() })
	c.Format = "name"
	return c
}

// AgeColumn shows the time since the object was created.
func AgeColumn[T Object]() Column[T] {
	return Text("Age", func(obj T) string { return Since(obj.GetCreationTimestamp().Time) })
}

// Since words the time that has passed since t as kubectl does.
func Since(t time.Time) string {
	if t.IsZero() {
		return "<unknown>"
	}
	return duration.HumanDuration(time.Since(t))
}

// OrNone returns text, or kubectl's word for an empty cell.
func OrNone(text string) string {
	if text == "" {
		return "<none>"
	}
	return text
}
