# An op for each kind, view and rule that the bridges to other libraries must follow.

- func: blend(Tensor self, Tensor other, Tensor? bias=None, float gain=2.0) -> (Tensor mixed, Tensor above)
  doc: Mixes two arrays.
  dtypes: [float16, float32, float64]
  out_dtype: {above: bool}
  pointwise: self * other * gain + (0.0 if bias is None else bias), self > other

- func: turn(Tensor self, Tensor gain) -> Tensor
  dtypes: float32
  shape: self.shape
  views: {self: pairs(self), out: halves(out)}
  pointwise: |
    even, odd = self
    return even + odd * gain, even - odd

- func: add_moved(Tensor self, Tensor other, int source, int target) -> Tensor
  dtypes: float32
  views: {other: "movedim(other, source, target)"}
  pointwise: self + other

- func: window(Tensor self, int dim, int start, int length) -> Tensor
  dtypes: float32
  views: {self: "narrow(self, dim, start, length)"}
  pointwise: self * 2

- func: scale_groups(Tensor self, Tensor scales) -> Tensor
  dtypes: float32
  shape: self.shape
  views:
    self: unflatten(self, -1, (scales.shape[-1], -1))
    scales: unsqueeze(scales, -1)
    out: unflatten(out, -1, (scales.shape[-1], -1))
  pointwise: self * scales

- func: add_dim(Tensor self, int dim) -> Tensor
  dtypes: float32
  dims: dim
  rowwise: self - sum(self) + dim

- func: even_rows(Tensor self) -> Tensor
  dtypes: float32
  require: self.ndim == 2 and self.shape[0] % 2 == 0
  pointwise: self + 1

- func: share(Tensor self, Tensor gain, int[1]? dim=None, bool keepdim=False) -> (Tensor shares, Tensor total)
  dtypes: float32
  per_row: gain
  dims: dim
  keepdim: keepdim
  rowwise: (self + i) * gain / (1 + sum(self * self)), sum(self)

- func: chosen(Tensor self, Tensor place) -> Tensor
  dtypes: float32
  types: {place: index}
  per_row: place
  require: place.shape == self.shape[:-1]
  rowwise: self[place] - max(self)

- func: take_rows(Tensor table, Tensor rows) -> Tensor
  dtypes: float32
  types: {rows: index}
  require: [table.ndim == 2, rows.ndim == 1]
  shape: (rows.shape[0], table.shape[1])
  indexed: out[i] = table[rows[i[0]], *i[1:]]

- func: number_rows(Tensor self) -> Tensor
  dtypes: float32
  shape: self.shape
  indexed: out[i] = self[i] + i[0] + self.shape[-1]

- func: add_rows_(Tensor(a!) table, Tensor rows, Tensor values) -> ()
  dtypes: float32
  types: {rows: index}
  over: values.shape
  indexed: table[rows[i[0]], *i[1:]] += values[i]

- func: exchange(Tensor(a!) self, Tensor other) -> (Tensor(a!), Tensor old)
  dtypes: float32
  pointwise: self * other, self

- func: divide(Tensor self, Tensor other) -> Tensor
  dtypes: [int8, int32]
  pointwise: self // other

- func: filled(int[] size, Scalar value, *, ScalarType? dtype=None, Device? device=None) -> Tensor
  dtypes: [int8, int32, float32, float64]
  require: 2 not in size or sum(size) > prod(size[1:]) or abs(value) < 1 / max(1, len(size))
  shape: (*size[:1] * 2, -(len(size) - 4) // 2)
  fill: value

- func: exchange_twice(Tensor(a!) self, Tensor other, str mode="sum") -> Tensor
  require: mode in ("sum", "none")
  compose: |
    _, first = exchange(self, other)
    _, second = exchange(self, first)
    if mode == "none":
        return second + filled((1,), 1, dtype=float32)
    return sum(second, -1)

- func: double_softmax(Tensor self, Tensor gain, int dim=-1) -> Tensor
  compose: softmax(self * gain, dim) * 2
