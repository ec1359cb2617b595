# A small library with every kind of op, dtype, primitive and kind of gradient.

# ---- Pointwise
- func: arithmetic(Tensor a, Tensor b, Tensor c) -> (Tensor fused, Tensor unfused, Tensor ratio, Tensor bounded)
  dtypes: floating
  pointwise: fma(a, b, c), a * b - c, sqrt(abs(a)) / -b, lesser(greater(a, b), c)

- func: roundings(Tensor self) -> (Tensor down, Tensor up, Tensor inward, Tensor nearest, Tensor narrow, Tensor whole)
  dtypes: [float32, float64]
  out_dtype: {whole: int64}
  derivative: none
  pointwise: |
    narrow = float16(self) + bfloat16(self)
    return floor(self), ceil(self), trunc(self), round(self), narrow, int(self) + int8(self)

- func: integers(Tensor a, Tensor b) -> (Tensor wrapped, Tensor divided, Tensor shifted, Tensor bits, Tensor wide, Tensor real)
  dtypes: integral
  out_dtype: {wide: int64, real: float32}
  pointwise: |
    shifted = (a << (b & 7)) + (a >> b)
    wide = int64(a) * 6364136223846793005 + (1 << 40)
    return a * b - abs(a), quotient(a, b), shifted, (a & b) ^ (~a | 5), wide, float32(a)

- func: order(Tensor a, Tensor b) -> Tensor
  dtypes: [bool, uint8, int64, float32]
  out_dtype: int16
  pointwise: (a < b) + 2 * (a <= b) + 4 * (a > b) + 8 * (a >= b) + 16 * (a == b) + 32 * (a != b)

- func: product8(Tensor a, Tensor b) -> Tensor
  dtypes: float8
  derivative: {a: none, b: none}
  pointwise: a * b

- func: functions(Tensor self) -> (Tensor exp, Tensor log, Tensor sin)
  dtypes: [float32, float64]
  pointwise: exp(self), log(self), sin(self)

- func: options(Tensor self, Tensor? bias, int[2] steps, int count=3, float gain=0.1, str mode="plain") -> Tensor
  dtypes: float32
  pointwise: |
    if count == 2 and self > 1:
        raise ValueError("too large")
    y, turns = self * gain + (0.25, 0.5, 2.0)[int(self)], 0
    while y < 100 and turns < count:
        y, turns = y * y + steps[0] + len(steps), turns + 1
    if bias is not None:
        y += bias
    return -y if mode == "negated" else y

- func: turn_pairs_(Tensor(a!) self, float by) -> ()
  dtypes: [float16, float32]
  views: {self: pairs(self)}
  pointwise: |
    even, odd = self
    self = odd * by, even

# ---- The core's own copies and fills
- func: converted(Tensor self, ScalarType dtype) -> Tensor
  dtypes: [all, float8]
  out_dtype: dtype
  derivative: none
  pointwise: self

- func: permuted(Tensor self, int[] dims) -> Tensor
  dtypes: all
  permutation: {dims: {length: self.ndim, wrap: true}}
  views: {self: "permute(self, dims)"}
  strides: contiguous
  pointwise: self

- func: filled(int[] size, Scalar value, *, ScalarType? dtype=None) -> Tensor
  dtypes: all
  shape: size
  fill: value

# ---- Rowwise
- func: normalised(Tensor self, Tensor weight, int dim=-1) -> Tensor
  dtypes: [bfloat16, float32]
  dims: dim
  rowwise: |
    centred = self - mean(self)
    return centred / sqrt(sum(centred * centred) / row_length() + 1e-5) * weight

- func: totals(Tensor self, int[1] dim=-1) -> (Tensor total, Tensor product, Tensor top, Tensor place, Tensor flags)
  dtypes: [int64, float64]
  out_dtype: {place: int64, flags: bool}
  dims: dim
  rowwise: sum(self * i), prod(self), max(self), argmin(self), any(self > 1) != all(self > -2)

- func: less_chosen(Tensor self, Tensor place) -> Tensor
  dtypes: float32
  types: {place: index}
  per_row: place
  rowwise: self - self[place]

# ---- Indexed
- func: take_rows(Tensor table, Tensor rows) -> Tensor
  dtypes: [int8, float16, float32]
  types: {rows: index}
  require: [table.ndim == 2, rows.ndim == 1]
  shape: (rows.shape[0], table.shape[1])
  indexed: out[i] = table[rows[i[0]], *i[1:]] * table.shape[0]

- func: merge_rows(Tensor self, Tensor rows, Tensor values) -> (Tensor total, Tensor top)
  dtypes: float32
  types: {rows: index}
  require: [self.ndim == 2, "rows.shape == values.shape[:1]"]
  shape: self.shape
  fill: self
  over: values.shape
  indexed: |
    total[rows[i[0]], *i[1:]] += values[i]
    atomic_max(top[rows[i[0]], *i[1:]], values[i])

- func: overwrite(Tensor self, Tensor index, Tensor values) -> Tensor
  dtypes: float64
  types: {index: index}
  shape: self.shape
  fill: self
  over: index.shape
  indexed: out[index[i]] = values[i]

# ---- Composed and hand-written
- func: normalised_twice(Tensor self, Tensor weight) -> Tensor
  compose: normalised(normalised(self, weight), weight)

- func: reversed(Tensor self) -> Tensor
  dtypes: [int16, float32]
  shape: self.shape
  dispatch: {cpu: reversed.cpp}
  derivative: {self: reversed(grad)}
