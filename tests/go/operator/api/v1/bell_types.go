package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Bell is the kind that the recording controllers reconcile.
type Bell struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              RingSpec   `json:"spec"`
	Status            RingStatus `json:"status,omitzero"`
}

type BellList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Bell `json:"items"`
}

// Rope is the kind that they watch.
type Rope struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              RingSpec   `json:"spec"`
	Status            RingStatus `json:"status,omitzero"`
}

type RopeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Rope `json:"items"`
}

type RingSpec struct {
	// Target names a Bell.
	Target string `json:"target,omitempty"`
	Volume int32  `json:"volume,omitempty"`
}

type RingStatus struct {
	Rung bool `json:"rung,omitempty"`
}

// Wakeup records one pass of a recording controller. It is cluster-scoped.
type Wakeup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              WakeupSpec `json:"spec"`
}

type WakeupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Wakeup `json:"items"`
}

type WakeupSpec struct {
	Controller string `json:"controller"`
	// Key is NAMESPACE/NAME, either of which may be empty.
	Key string `json:"key"`
}
