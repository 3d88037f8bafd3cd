package v2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	orchardv1 "example.com/orchard/api/v1"
)

// Tree differs from v1 in the form of its plot.
type Tree struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              TreeSpec             `json:"spec"`
	Status            orchardv1.TreeStatus `json:"status,omitzero"`
}

type TreeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Tree `json:"items"`
}

type TreeSpec struct {
	Variety  string `json:"variety"`
	Branches int32  `json:"branches,omitempty"`
	Plot     Plot   `json:"plot,omitzero"`
	Soil     string `json:"soil,omitempty"`
	TimeZone string `json:"timeZone,omitempty"`
}

type Plot struct {
	Field string `json:"field"`
	Row   string `json:"row"`
}
