// Package webhook refuses the Databases that could never run, while their author is still there to read why.
package webhook

import (
	"context"
	"fmt"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "github.com/yawl-dev/yawl/examples/operator/api/v1"
)

// maxName leaves room in a label for a role and the hash of a StatefulSet's revision.
const maxName = 44

var storagePath = field.NewPath("spec", "storage")

type validator struct{ live client.Reader }

// Setup adds the webhook to a manager.
func Setup(manager ctrl.Manager) error {
	return ctrl.NewWebhookManagedBy(manager, &v1.Database{}).WithValidator(validator{manager.GetAPIReader()}).Complete()
}

func (v validator) ValidateCreate(ctx context.Context, db *v1.Database) (admission.Warnings, error) {
	var problems field.ErrorList
	if len(db.Name) > maxName || validation.IsDNS1035Label(db.Name) != nil {
		problems = append(problems, field.Invalid(field.NewPath("metadata", "name"), db.Name,
			fmt.Sprintf("must begin with a letter, have no dots, and be at most %d characters long", maxName)))
	}
	if db.Spec.Storage.Size.Sign() <= 0 {
		problems = append(problems, field.Invalid(storagePath.Child("size"), db.Spec.Storage.Size.String(), "must be above zero"))
	}
	if class := db.Spec.Storage.ClassName; class != "" {
		var classes storagev1.StorageClassList
		if err := v.live.List(ctx, &classes); err != nil {
			return nil, err
		}
		var names []string
		for _, c := range classes.Items {
			names = append(names, c.Name)
		}
		if !slices.Contains(names, class) {
			problems = append(problems, field.NotSupported(storagePath.Child("className"), class, names))
		}
	}
	return nil, invalid(db, problems...)
}

func (validator) ValidateUpdate(_ context.Context, old, db *v1.Database) (admission.Warnings, error) {
	if was, is := old.Spec.Storage, db.Spec.Storage; !was.Size.Equal(is.Size) || was.ClassName != is.ClassName {
		return nil, invalid(db, field.Forbidden(storagePath, "cannot be changed: create another Database and copy the data"))
	}
	return nil, nil
}

func (validator) ValidateDelete(context.Context, *v1.Database) (admission.Warnings, error) {
	return nil, nil
}

func invalid(db *v1.Database, problems ...*field.Error) error {
	if len(problems) == 0 {
		return nil
	}
	return apierrors.NewInvalid(v1.GroupVersion.WithKind("Database").GroupKind(), db.Name, problems)
}
