- func: ones_like(Tensor self) -> Tensor
  dtypes: all
  shape: self.shape
  fill: 1
