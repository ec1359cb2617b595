# On small integers, every gradient of these is exact in any order of summation.
- func: product(Tensor a, Tensor b) -> Tensor
  <<: &floats {dtypes: [float16, float32, float64]}
  pointwise: a * b

- func: steps(Tensor self, Tensor scale) -> Tensor
  dtypes: [float16, float32]
  views:
    before: narrow(self, -1, 0, self.shape[-1] - 2)
    after: narrow(self, -1, 1, self.shape[-1] - 2)
  pointwise: (after - 2 * before) * scale

- func: paired(Tensor self, Tensor scale) -> Tensor
  dtypes: float32
  views: {self: pairs(self)}
  pointwise: (self[0] - 2 * self[1]) * scale

- func: rows(Tensor x, Tensor weight, Tensor bias, int[] dim) -> Tensor
  <<: *floats
  per_row: bias
  dims: dim
  rowwise: x * weight + bias + (max(x) - max(x))

- func: mirrored(Tensor x, Tensor scale) -> Tensor
  dtypes: [float16, float32]
  shape: x.shape
  indexed: out[i] = (x[i] + 2 * x[i[1], i[0]]) * scale[i]
