package project

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/yawl-dev/yawl/internal/api/project/projectv1"
)

func (projects) ConvertToTable(_ context.Context, obj, _ runtime.Object) (*metav1.Table, error) {
	table := &metav1.Table{ColumnDefinitions: []metav1.TableColumnDefinition{
		{Name: "Name", Type: "string", Format: "name"}, {Name: "Display Name", Type: "string"}, {Name: "Status", Type: "string"},
	}}
	var shown []projectv1.Project
	switch obj := obj.(type) {
	case *projectv1.Project:
		shown, table.ResourceVersion = []projectv1.Project{*obj}, obj.ResourceVersion
	case *projectv1.ProjectList:
		shown, table.ResourceVersion = obj.Items, obj.ResourceVersion
	}
	for i := range shown {
		p := &shown[i]
		table.Rows = append(table.Rows, metav1.TableRow{
			Cells:  []any{p.Name, p.Annotations[displayNameAnnotation], string(p.Status.Phase)},
			Object: runtime.RawExtension{Object: p},
		})
	}
	return table, nil
}
