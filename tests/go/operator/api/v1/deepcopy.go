package v1

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

func copyEach[T any](items []T, deepCopy func(*T) *T) []T {
	out := slices.Clone(items)
	for i := range out {
		out[i] = *deepCopy(&out[i])
	}
	return out
}

func (in *Tree) DeepCopy() *Tree {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(in.Status.Conditions)
	return &out
}

func (in *Tree) DeepCopyObject() runtime.Object { return in.DeepCopy() }

func (in *TreeList) DeepCopyObject() runtime.Object {
	return &TreeList{in.TypeMeta, *in.ListMeta.DeepCopy(), copyEach(in.Items, (*Tree).DeepCopy)}
}

func (in *Chore) DeepCopy() *Chore {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Status.Passes = copyEach(in.Status.Passes, func(pass *ChorePass) *ChorePass {
		return &ChorePass{pass.At, slices.Clone(pass.Random)}
	})
	return &out
}

func (in *Chore) DeepCopyObject() runtime.Object { return in.DeepCopy() }

func (in *ChoreList) DeepCopyObject() runtime.Object {
	return &ChoreList{in.TypeMeta, *in.ListMeta.DeepCopy(), copyEach(in.Items, (*Chore).DeepCopy)}
}

func (in *Probe) DeepCopy() *Probe {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Args = maps.Clone(in.Spec.Args)
	out.Status.Results = maps.Clone(in.Status.Results)
	return &out
}

func (in *Probe) DeepCopyObject() runtime.Object { return in.DeepCopy() }

func (in *ProbeList) DeepCopyObject() runtime.Object {
	return &ProbeList{in.TypeMeta, *in.ListMeta.DeepCopy(), copyEach(in.Items, (*Probe).DeepCopy)}
}

func (in *Fruit) DeepCopy() *Fruit {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Tags = slices.Clone(in.Spec.Tags)
	return &out
}

func (in *Fruit) DeepCopyObject() runtime.Object { return in.DeepCopy() }

func (in *FruitList) DeepCopyObject() runtime.Object {
	return &FruitList{in.TypeMeta, *in.ListMeta.DeepCopy(), copyEach(in.Items, (*Fruit).DeepCopy)}
}

func (in *Bell) DeepCopy() *Bell {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	return &out
}

func (in *Bell) DeepCopyObject() runtime.Object { return in.DeepCopy() }

func (in *BellList) DeepCopyObject() runtime.Object {
	return &BellList{in.TypeMeta, *in.ListMeta.DeepCopy(), copyEach(in.Items, (*Bell).DeepCopy)}
}

func (in *Rope) DeepCopy() *Rope {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	return &out
}

func (in *Rope) DeepCopyObject() runtime.Object { return in.DeepCopy() }

func (in *RopeList) DeepCopyObject() runtime.Object {
	return &RopeList{in.TypeMeta, *in.ListMeta.DeepCopy(), copyEach(in.Items, (*Rope).DeepCopy)}
}

func (in *Wakeup) DeepCopy() *Wakeup {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	return &out
}

func (in *Wakeup) DeepCopyObject() runtime.Object { return in.DeepCopy() }

func (in *WakeupList) DeepCopyObject() runtime.Object {
	return &WakeupList{in.TypeMeta, *in.ListMeta.DeepCopy(), copyEach(in.Items, (*Wakeup).DeepCopy)}
}
