# One op of each sort that PyTorch has to be told about. Few dtypes keep the builds short.
- func: swiglu(Tensor gate, Tensor up, float beta=1.0) -> Tensor
  dtypes: [float32, float64]
  pointwise: gate * sigmoid(beta * gate) * up

- func: rms_norm(Tensor self, Tensor? weight=None, *, float eps=1e-6) -> Tensor
  dtypes: [float32, float64]
  rowwise: |
    y = self * rsqrt(mean(self * self) + eps)
    return y if weight is None else y * weight

- func: split_sign(Tensor self) -> (Tensor square, Tensor negative, Tensor cube)
  dtypes: float64
  out_dtype: {negative: bool}
  pointwise: self * self, self < 0, self * self * self

- func: take_rows(Tensor table, Tensor rows) -> Tensor
  dtypes: float64
  types: {rows: index}
  require: [table.ndim == 2, rows.ndim == 1]
  shape: (rows.shape[0], table.shape[1])
  indexed: out[i] = table[rows[i[0]], *i[1:]]

- func: gated_norm(Tensor self, Tensor gate, str order="after") -> Tensor
  compose: |
    if order == "after":
        return swiglu(gate, rms_norm(self)) * 2
    return rms_norm(swiglu(gate, self))

- func: decay_(Tensor(a!) self, Tensor rate) -> Tensor(a!)
  dtypes: float64
  pointwise: |
    return self * self * rate

- func: exchange(Tensor(a!) state, Tensor fresh) -> Tensor
  dtypes: float64
  pointwise: |
    old = state
    state = fresh * old
    return old + fresh

- func: decay_twice(Tensor(a!) self, Tensor rate) -> ()
  compose: |
    decay_(self, rate)
    decay_(self, rate)

- func: scale.by_number(Tensor self, float factor) -> Tensor
  dtypes: float64
  pointwise: self * factor

- func: scale.by_tensor(Tensor self, Tensor factor) -> Tensor
  dtypes: float64
  pointwise: self * factor

- func: scale.without_factor(Tensor self) -> Tensor
  dtypes: float64
  pointwise: self * 2

- func: sevens(SymInt[] size) -> Tensor
  dtypes: [float32, float64]
  shape: size
  fill: 7

- func: cap(Tensor self, float most=inf, str note="a \"b\"", *, Tensor? least=None, ScalarType dtype=double) -> Tensor
  dtypes: float64
  pointwise: minimum(self, most) if least is None else maximum(minimum(self, most), least)

- func: flip_last_bit(Tensor self) -> Tensor
  doc: It has no derivative.
  dtypes: float64
  pointwise: from_bits(to_bits(self) ^ 1)

- func: square(Tensor self) -> Tensor
  dtypes: float64
  require: self.ndim == 2
  shape: self.shape
  derivative: scale(scale(grad, self), 2.0)
  dispatch: {cpu: square.cpp}

- func: fourth_power(Tensor self) -> Tensor
  derivative: scale(scale(scale(grad, self), square(self)), 4.0)
  compose: square(square(self))
