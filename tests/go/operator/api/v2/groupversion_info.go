// Package v2 is version v2 of the API group orchard.example.com.
package v2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var GroupVersion = schema.GroupVersion{Group: "orchard.example.com", Version: "v2"}

func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Tree{}, &TreeList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
