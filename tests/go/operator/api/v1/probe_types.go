package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Probe runs one row of the conformance table in its namespace, once.
type Probe struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              ProbeSpec   `json:"spec"`
	Status            ProbeStatus `json:"status,omitzero"`
}

type ProbeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Probe `json:"items"`
}

type ProbeSpec struct {
	Row  string            `json:"row"`
	Args map[string]string `json:"args,omitempty"`
}

type ProbeStatus struct {
	// Results has the JSON of each step's result.
	Results map[string]string `json:"results,omitempty"`
}

// Fruit is what probes read and write. It has no controller.
type Fruit struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              FruitSpec   `json:"spec"`
	Status            FruitStatus `json:"status,omitzero"`
}

type FruitList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Fruit `json:"items"`
}

type FruitSpec struct {
	Color string   `json:"color,omitempty"`
	Size  int64    `json:"size,omitempty"`
	Tags  []string `json:"tags,omitempty"`
}

type FruitStatus struct {
	Taste string `json:"taste,omitempty"`
}
