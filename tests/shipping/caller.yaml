- func: scale(Tensor self, float by=2, *, Tensor? shift=None) -> Tensor
  doc: "A comment that ends in a backslash: \\"
  dtypes: float32
  pointwise: self * by if shift is None else self * by + shift

- func: scale.named(Tensor self, str how) -> Tensor
  dtypes: float32
  pointwise: -self if how == "negative" else self

- func: new(int[2] size, *, ScalarType? dtype=None, Device? device=None) -> Tensor
  dtypes: all
  shape: size
  fill: 0

- func: bump_(Tensor(a!) self, Tensor other) -> Tensor(a!)
  dtypes: float32
  pointwise: self + other

- func: composed(Tensor(a!) self, Tensor other) -> (Tensor, Tensor)
  compose: |
    bump_(self, other)
    return sum(other), scale(self, 1)
