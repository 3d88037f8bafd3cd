package v2

import (
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/conversion"

	orchardv1 "example.com/orchard/api/v1"
)

func (tree *Tree) ConvertTo(hub conversion.Hub) error {
	out, spec := hub.(*orchardv1.Tree), tree.Spec
	if strings.Contains(spec.Plot.Field, "/") {
		return fmt.Errorf("the field %q has a slash, which v1 cannot store", spec.Plot.Field)
	}
	out.ObjectMeta, out.Status = tree.ObjectMeta, tree.Status
	out.Spec = orchardv1.TreeSpec{Variety: spec.Variety, Branches: spec.Branches, Soil: spec.Soil, TimeZone: spec.TimeZone}
	if spec.Plot != (Plot{}) {
		out.Spec.Plot = spec.Plot.Field + "/" + spec.Plot.Row
	}
	return nil
}

func (tree *Tree) ConvertFrom(hub conversion.Hub) error {
	in := hub.(*orchardv1.Tree)
	spec := in.Spec
	tree.ObjectMeta, tree.Status = in.ObjectMeta, in.Status
	tree.Spec = TreeSpec{Variety: spec.Variety, Branches: spec.Branches, Soil: spec.Soil, TimeZone: spec.TimeZone}
	tree.Spec.Plot.Field, tree.Spec.Plot.Row, _ = strings.Cut(spec.Plot, "/")
	return nil
}
