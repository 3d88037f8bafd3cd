package reflect

// While these two can be reached, the linker keeps every exported method of every type.

//pintle:ifat func (t *rtype) Methods()
//pintle:do panic("a Pintle plugin cannot call reflect.Type.Methods: use NumMethod and Method")

//pintle:ifat func (v Value) Methods()
//pintle:do panic("a Pintle plugin cannot call reflect.Value.Methods: use NumMethod and Method")
