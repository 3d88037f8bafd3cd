// Package v1 has the admission webhooks for Trees.
package v1

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	orchardv1 "example.com/orchard/api/v1"
)

// SetupTreeWebhookWithManager registers conversion too, since Tree is a hub.
func SetupTreeWebhookWithManager(mgr ctrl.Manager) error {
	return ctrl.NewWebhookManagedBy(mgr, &orchardv1.Tree{}).
		WithDefaulter(&TreeDefaulter{}).
		WithValidator(&TreeValidator{Client: mgr.GetClient()}).
		Complete()
}

type TreeDefaulter struct{}

func (*TreeDefaulter) Default(ctx context.Context, tree *orchardv1.Tree) error {
	request, err := admission.RequestFromContext(ctx)
	if err != nil {
		return err
	}
	if tree.Spec.Branches == 0 {
		tree.Spec.Branches = 1
	}
	if request.Operation == "CREATE" {
		metav1.SetMetaDataAnnotation(&tree.ObjectMeta, "orchard.example.com/planted-by", request.UserInfo.Username)
	}
	return nil
}

type TreeValidator struct {
	Client client.Reader
}

// ValidateCreate refuses the varieties in the namespace's ConfigMap "quarantine".
func (v *TreeValidator) ValidateCreate(ctx context.Context, tree *orchardv1.Tree) (admission.Warnings, error) {
	var quarantine corev1.ConfigMap
	err := v.Client.Get(ctx, client.ObjectKey{Namespace: tree.Namespace, Name: "quarantine"}, &quarantine)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if disease, found := quarantine.Data[tree.Spec.Variety]; found {
		return nil, fmt.Errorf("%s is in quarantine for %s", tree.Spec.Variety, disease)
	}
	if tree.Spec.Branches > 10 {
		return admission.Warnings{"more than 10 branches need pruning"}, nil
	}
	return nil, nil
}

func (*TreeValidator) ValidateUpdate(_ context.Context, old, tree *orchardv1.Tree) (admission.Warnings, error) {
	if tree.Spec.Variety == old.Spec.Variety {
		return nil, nil
	}
	invalid := field.Invalid(field.NewPath("spec", "variety"), tree.Spec.Variety, "it was planted as "+old.Spec.Variety)
	return nil, apierrors.NewInvalid(orchardv1.GroupVersion.WithKind("Tree").GroupKind(), tree.Name, field.ErrorList{invalid})
}

func (*TreeValidator) ValidateDelete(_ context.Context, tree *orchardv1.Tree) (admission.Warnings, error) {
	if tree.Labels["protected"] == "true" {
		return nil, errors.New("this tree is protected")
	}
	return nil, nil
}
