package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Chore has passes that end as its spec says.
type Chore struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              ChoreSpec   `json:"spec"`
	Status            ChoreStatus `json:"status,omitzero"`
}

type ChoreList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Chore `json:"items"`
}

type ChoreSpec struct {
	// Outcome is requeue, requeueAfter, error, terminal or panic.
	Outcome string `json:"outcome"`
	// Passes is the number of the first pass that succeeds instead.
	Passes int `json:"passes"`
}

type ChoreStatus struct {
	Passes []ChorePass `json:"passes,omitempty"`
}

type ChorePass struct {
	At metav1.MicroTime `json:"at"`
	// Random has one value from each source of randomness.
	Random []string `json:"random"`
}
