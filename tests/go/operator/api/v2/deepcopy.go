package v2

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

func (in *Tree) DeepCopy() *Tree {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(in.Status.Conditions)
	return &out
}

func (in *Tree) DeepCopyObject() runtime.Object { return in.DeepCopy() }

func (in *TreeList) DeepCopyObject() runtime.Object {
	items := slices.Clone(in.Items)
	for i := range items {
		items[i] = *items[i].DeepCopy()
	}
	return &TreeList{in.TypeMeta, *in.ListMeta.DeepCopy(), items}
}
