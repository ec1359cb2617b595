- func: swiglu(Tensor gate, Tensor up, float beta=1.0) -> Tensor
  dtypes: [float32, float64]
  pointwise: gate * sigmoid(beta * gate) * up

- func: bounds(Tensor self) -> (Tensor least, Tensor greatest)
  dtypes: [float32, float64]
  rowwise: min(self), max(self)
