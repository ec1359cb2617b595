# Ops that `opsmith test` must fail, each for the reason in its name, and then some that it must not.
- func: wrong_constant(Tensor self) -> Tensor
  dtypes: float32
  reference: planted_references.softsign
  pointwise: self / (1.00001 + abs(self))

- func: wrong_far_out(Tensor self) -> Tensor
  dtypes: float32
  ulp: 2
  reference: planted_references.softsign
  pointwise: self / (1 + abs(self)) if self > -1e6 else 0.0

- func: wrong_threshold(Tensor self) -> Tensor
  dtypes: float32
  reference: planted_references.relu6
  pointwise: 0 if self < 0 else self if self < 6.01 else 6

- func: too_tight(Tensor self) -> Tensor
  dtypes: float32
  ulp: 4
  pointwise: exp(self) - 1

- func: wrong_row(Tensor self) -> Tensor
  dtypes: float32
  reference: planted_references.centred
  rowwise: self - sum(self if i < 64 else 0.0) / row_length()

- func: wrong_integer(Tensor self, Tensor other) -> Tensor
  dtypes: int32
  reference: planted_references.midpoint
  pointwise: (self + other) >> 1

- func: wrong_derivative(Tensor self) -> Tensor
  dtypes: float32
  derivative: 2.01 * self
  pointwise: self * self

- func: wrong_by_hand(Tensor self) -> Tensor
  dtypes: float32
  require: self.ndim == 1
  shape: self.shape
  reference: planted_references.running_total
  dispatch: {cpu: wrong_by_hand.cpp}

- func: wrong_reference(Tensor self) -> Tensor
  dtypes: float32
  reference: numpy.exp
  pointwise: exp(self)

- func: never_accepted(Tensor self, int key) -> Tensor
  dtypes: float32
  require: key * key == 1234321
  pointwise: self + key

- func: helped(Tensor self, Tensor steps, int key) -> Tensor
  dtypes: float32
  require: key * key == 1234321
  samples:
    key: 1111
    self: uniform(1, 2), log_uniform(1e-3, 1)
    steps: whole(0, 4)
  ulp: 3
  pointwise: |
    for _ in range(int(steps)):
        self = sqrt(self)
    return self

- func: cancels(Tensor self) -> Tensor
  dtypes: float32
  reference: mpmath.expm1
  pointwise: exp(self) - 1

- func: overflows(Tensor self, Tensor other) -> Tensor
  dtypes: float32
  pointwise: sqrt(self * self + other * other)

- func: guesses(Tensor self) -> Tensor
  dtypes: float32
  pointwise: from_bits((to_bits(self * 0.3) >> 1) + 0x1FC00000)

- func: checked(Tensor self, Tensor other, str mode="plain") -> Tensor
  dtypes: int8
  pointwise: |
    if mode == "strict" and self < 0:
        raise ValueError("a negative number")
    return self // other
