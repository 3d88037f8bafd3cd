// Package v1 is version v1 of the API group orchard.example.com.
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var GroupVersion = schema.GroupVersion{Group: "orchard.example.com", Version: "v1"}

func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Tree{}, &TreeList{},
		&Chore{}, &ChoreList{},
		&Probe{}, &ProbeList{},
		&Fruit{}, &FruitList{},
		&Bell{}, &BellList{},
		&Rope{}, &RopeList{},
		&Wakeup{}, &WakeupList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
