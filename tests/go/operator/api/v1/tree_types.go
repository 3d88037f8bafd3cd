package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Tree gets a ConfigMap, its sign, once its soil exists.
type Tree struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              TreeSpec   `json:"spec"`
	Status            TreeStatus `json:"status,omitzero"`
}

type TreeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Tree `json:"items"`
}

type TreeSpec struct {
	Variety  string `json:"variety"`
	Branches int32  `json:"branches,omitempty"`
	// Plot is FIELD/ROW.
	Plot string `json:"plot,omitempty"`
	// Soil names a ConfigMap.
	Soil     string `json:"soil,omitempty"`
	TimeZone string `json:"timeZone,omitempty"`
}

type TreeStatus struct {
	Leaves     int32              `json:"leaves,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Hub makes this the version that the others convert to and from.
func (*Tree) Hub() {}
