# An op as a user would write it, with no tuning.
- func: swiglu(Tensor gate, Tensor up, float beta=1.0) -> Tensor
  dtypes: floating
  pointwise: gate * sigmoid(beta * gate) * up
