- func: total(Tensor self, int[1]? dim=None) -> Tensor
  dims: dim
  dtypes: [int8, int64, bfloat16, float32, float64]
  rowwise: sum(self)

- func: average(Tensor self, int[1]? dim=None) -> Tensor
  dims: dim
  dtypes: float32
  rowwise: mean(self)

- func: count(Tensor self, int[1]? dim=None) -> (Tensor total, Tensor product, Tensor some, Tensor every)
  dims: dim
  dtypes: [bool, int8, int64]
  out_dtype: {total: int64, product: int64, some: bool, every: bool}
  rowwise: sum(self), prod(self), any(self), all(self)

- func: extremes(Tensor self, int[1]? dim=None) -> (Tensor top, Tensor bottom, Tensor top_at, Tensor bottom_at)
  dims: dim
  dtypes: [uint8, int8, int64, float16, float32, float64]
  out_dtype: {top_at: int64, bottom_at: int64}
  rowwise: max(self), min(self), argmax(self), argmin(self)

# It keeps `e` from one sweep for the next.
- func: shares(Tensor self, int[1]? dim=None) -> Tensor
  dims: dim
  dtypes: [bfloat16, float32]
  rowwise: |
    e = exp(self - max(self))
    return e / sum(e)

# Every kind of operand, and whole numbers only, so that the result is exact.
- func: mix(Tensor x, Tensor y, Tensor scale, Tensor? shift, int[1]? dim=None) -> (Tensor each, Tensor row)
  dims: dim
  dtypes: [int32, float64]
  per_row: scale
  rowwise: |
    top = max(x - y)
    dot = sum((x - top) * y)
    return (x * scale + dot if shift is None else y * shift - dot), top * scale

- func: places(Tensor x, Tensor pick, int[1]? dim=None) -> (Tensor mirrored, Tensor picked)
  dims: dim
  dtypes: [int16, int64]
  types: {pick: index}
  per_row: pick
  out_dtype: int64
  rowwise: int(x[row_length() - 1 - i]) + i - x[0], x[pick] + sum(int(x) * i)

- func: guarded(Tensor x, Tensor mode, int[1]? dim=None) -> Tensor
  dims: dim
  dtypes: float64
  types: {mode: index}
  per_row: mode
  rowwise: |
    if mode == 0:
        return -1.0
    top = max(x)
    return sum(x - top) if top > 8 or mode == 2 else top

- func: accumulate(Tensor(a!) x, Tensor(b!) residual, int[1]? dim=None) -> ()
  dims: dim
  dtypes: float32
  rowwise: |
    residual = x + residual
    x = residual - max(residual)

- func: chase(Tensor x, int[1]? dim=None) -> Tensor
  dims: dim
  dtypes: int32
  rowwise: x[x]

- func: halvings(Tensor x, int[1]? dim=None) -> Tensor
  dims: dim
  dtypes: int32
  rowwise: |
    n, steps = x + min(x), 0
    while n != 1:
        n, steps = n >> 1, steps + 1
    return sum(steps + 100 // x)

- func: centred(Tensor x, int[1]? dim=None) -> Tensor
  dims: dim
  dtypes: [float16, float32, float64]
  rowwise: x - max(x)

- func: quotients(Tensor x, int[1]? dim=None) -> Tensor
  dims: dim
  dtypes: int32
  rowwise: 100 // (x - min(x) + 1)

- func: some(Tensor x, int[1]? dim=None) -> Tensor
  dims: dim
  dtypes: bool
  rowwise: any(x)

- func: first(Tensor x, int[1]? dim=None) -> Tensor
  dims: dim
  dtypes: bool
  out_dtype: int64
  rowwise: argmax(x)

- func: first_gap(Tensor x, int[1]? dim=None) -> Tensor
  dims: dim
  dtypes: bool
  out_dtype: int64
  rowwise: argmin(x)

- func: some_quotient(Tensor x, int[1]? dim=None) -> Tensor
  dims: dim
  dtypes: int32
  out_dtype: bool
  rowwise: any(100 // x > 0)

- func: promoted(Tensor x, int[1]? dim=None) -> Tensor
  dims: dim
  dtypes: int64
  integers: int64
  rowwise: sum(x)
