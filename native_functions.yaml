# The built-in library. It uses only what any schema can: see docs/schema.md.

# ---- Factories and layout ----

- func: empty_permuted(SymInt[] size, int[] physical_layout, *, ScalarType? dtype=None, Device? device=None) -> Tensor
  doc: An uninitialised dense array whose dims lie in memory in the order `physical_layout`, outermost first.
  dtypes: [all, float8]
  permutation: {physical_layout: len(size)}
  shape: size
  strides: dense_strides(size, physical_layout)

- func: empty_strided(SymInt[] size, SymInt[] stride, *, ScalarType? dtype=None, Device? device=None) -> Tensor
  doc: An uninitialised array with the given strides, in elements.
  dtypes: [all, float8]
  require: len(stride) == len(size)
  shape: size
  strides: stride

- func: permute_copy(Tensor self, int[] dims) -> Tensor
  doc: A copy in C order whose dim k is the input's dim `dims[k]`.
  dtypes: [all, float8]
  permutation: {dims: {length: self.ndim, wrap: true}}
  views: {self: "permute(self, dims)"}
  strides: contiguous
  pointwise: self

- func: one_hot(Tensor self, int num_classes=-1, *, ScalarType dtype=long) -> Tensor
  doc: Adds a last dim that is 1 at each label and 0 elsewhere. By default it ends at the largest label.
  dtypes: all
  types: {self: index}
  out_dtype: dtype
  require: num_classes == -1 or num_classes > 0
  shape: (*self.shape, max(max(self), 0) + 1 if num_classes == -1 else num_classes)
  fill: 0
  over: self.shape
  indexed: out[*i, self[i]] = 1

- func: to(Tensor self, ScalarType dtype) -> Tensor
  doc: A copy in another dtype. It rounds once; floats saturate to integers, and NaN gives 0.
  dtypes: [all, float8]
  out_dtype: dtype
  pointwise: self

- func: clone(Tensor self) -> Tensor
  doc: A copy that keeps the order of the dims in memory.
  dtypes: [all, float8]
  pointwise: self

# ---- Arithmetic ----

- func: add(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  doc: "`self + alpha * other`, with the product not rounded."
  dtypes: all
  helpers: kernels/operators.py
  pointwise: |
    if T == bool:
        return self or (other and alpha != 0)
    return self + other if not is_floating(self) and alpha == 1 else fma(alpha, other, self)

- func: sub(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  doc: "`self - alpha * other`, with the product not rounded."
  <<: &on_numbers {dtypes: numeric, helpers: kernels/operators.py}
  pointwise: self - other if not is_floating(self) and alpha == 1 else fma(-alpha, other, self)

- func: mul(Tensor self, Tensor other) -> Tensor
  doc: The product.
  dtypes: all
  pointwise: self and other if T == bool else self * other

- func: div(Tensor self, Tensor other) -> Tensor
  doc: The quotient, exactly rounded. Integers are promoted to floats.
  dtypes: floating
  pointwise: self / other

- func: div.Tensor_mode(Tensor self, Tensor other, *, str? rounding_mode) -> Tensor
  doc: "`trunc_divide` for the mode `'trunc'`, `floor_divide` for `'floor'`, and the quotient for None."
  require: rounding_mode is None or rounding_mode in ("trunc", "floor")
  compose: |
    if rounding_mode is None:
        return div(self, other)
    if rounding_mode == "floor":
        return floor_divide(self, other)
    return trunc_divide(self, other)

- func: reciprocal(Tensor self) -> Tensor
  doc: "`1 / self`, exactly rounded."
  dtypes: floating
  pointwise: 1 / self

- func: neg(Tensor self) -> Tensor
  doc: "`-self`. Integers wrap."
  dtypes: numeric
  pointwise: -self

- func: abs(Tensor self) -> Tensor
  doc: The size. The least value of a signed integer wraps to itself.
  dtypes: numeric
  pointwise: abs(self)

- func: sign(Tensor self) -> Tensor
  doc: 1 above zero, -1 below it, and 0 at either zero and at NaN.
  dtypes: all
  pointwise: self if T == bool else sign(self)

- func: copysign(Tensor self, Tensor other) -> Tensor
  doc: The size of `self` with the sign bit of `other`.
  dtypes: floating
  pointwise: copysign(self, other)

- func: nextafter(Tensor self, Tensor other) -> Tensor
  doc: The next value of the dtype after `self`, towards `other`.
  dtypes: floating
  pointwise: nextafter(T(self), T(other), T)

- func: lerp(Tensor self, Tensor end, Tensor weight) -> Tensor
  doc: "`self + weight * (end - self)`, which is exact at both ends."
  dtypes: floating
  ulp: 2
  error_scale: abs(2 * (min(abs(weight), abs(1 - weight)) * (end / 2 - self / 2)))
  reference: opsmith.references.lerp
  pointwise: lerp(self, end, weight)

# ---- Rounding and remainders ----

- func: floor(Tensor self) -> Tensor
  doc: The greatest whole number that is not above `self`.
  <<: *on_numbers
  pointwise: floor(self) if is_floating(self) else self

- func: ceil(Tensor self) -> Tensor
  doc: The least whole number that is not below `self`.
  <<: *on_numbers
  pointwise: ceil(self) if is_floating(self) else self

- func: trunc(Tensor self) -> Tensor
  doc: The whole part, rounded towards zero.
  <<: *on_numbers
  pointwise: trunc(self) if is_floating(self) else self

- func: round(Tensor self, *, int decimals=0) -> Tensor
  doc: The nearest multiple of `10 ** -decimals`, with ties to even. Integers take no negative `decimals`.
  dtypes: numeric
  require: decimals >= 0 or self.dtype in (float16, bfloat16, float32, float64)
  helpers: [kernels/operators.py, kernels/rounding.py]
  pointwise: round_to_decimals(self, decimals) if is_floating(self) else self

- func: floor_divide(Tensor self, Tensor other) -> Tensor
  doc: The floor of the exact quotient, as Python's `//`.
  dtypes: numeric
  pointwise: self // other

- func: trunc_divide(Tensor self, Tensor other) -> Tensor
  doc: The whole part of the quotient, which for floats is rounded first.
  dtypes: numeric
  pointwise: trunc_divide(self, other)

- func: remainder(Tensor self, Tensor other) -> Tensor
  doc: What `floor_divide` leaves. Unless it is zero, it has the sign of `other`.
  dtypes: numeric
  ulp: 0.5
  reference: opsmith.references.remainder
  pointwise: remainder(self, other)

- func: fmod(Tensor self, Tensor other) -> Tensor
  doc: The exact remainder that has the sign of `self`.
  dtypes: numeric
  ulp: 0.5
  reference: opsmith.references.fmod
  pointwise: fmod(self, other)

- func: gcd(Tensor self, Tensor other) -> Tensor
  doc: The greatest common divisor.
  dtypes: integral
  pointwise: gcd(self, other)

- func: lcm(Tensor self, Tensor other) -> Tensor
  doc: The least common multiple. It wraps.
  dtypes: integral
  pointwise: lcm(self, other)

# ---- Comparisons and choices ----
# `T(...)` rounds a Python number to a half type, so that an element can equal 0.1.

- func: eq(Tensor self, Tensor other) -> Tensor
  doc: Whether `self` equals `other`.
  <<: &predicate {dtypes: all, out_dtype: bool}
  pointwise: T(self) == T(other)

- func: ne(Tensor self, Tensor other) -> Tensor
  doc: Whether `self` differs from `other`.
  <<: *predicate
  pointwise: T(self) != T(other)

- func: lt(Tensor self, Tensor other) -> Tensor
  doc: Whether `self` is below `other`.
  <<: *predicate
  pointwise: T(self) < T(other)

- func: le(Tensor self, Tensor other) -> Tensor
  doc: Whether `self` is at most `other`.
  <<: *predicate
  pointwise: T(self) <= T(other)

- func: gt(Tensor self, Tensor other) -> Tensor
  doc: Whether `self` is above `other`.
  <<: *predicate
  pointwise: T(self) > T(other)

- func: ge(Tensor self, Tensor other) -> Tensor
  doc: Whether `self` is at least `other`.
  <<: *predicate
  pointwise: T(self) >= T(other)

- func: isnan(Tensor self) -> Tensor
  doc: Whether `self` is NaN.
  <<: *predicate
  helpers: kernels/operators.py
  pointwise: is_floating(self) and isnan(self)

- func: isinf(Tensor self) -> Tensor
  doc: Whether `self` is infinite.
  <<: *predicate
  helpers: kernels/operators.py
  pointwise: is_floating(self) and isinf(self)

- func: maximum(Tensor self, Tensor other) -> Tensor
  doc: The greater of the two. NaN wins, and +0 is above -0.
  dtypes: all
  pointwise: self or other if T == bool else maximum(self, other)

- func: minimum(Tensor self, Tensor other) -> Tensor
  doc: The lesser of the two. NaN wins, and -0 is below +0.
  dtypes: all
  pointwise: self and other if T == bool else minimum(self, other)

- func: clamp(Tensor self, Tensor? min=None, Tensor? max=None) -> Tensor
  doc: "`self` raised to `min`, and then lowered to `max`. NaN wins, and a tie keeps `self`."
  <<: *on_numbers
  require: min is not None or max is not None
  pointwise: |
    raised = self if min is None else at_least(self, min)
    return raised if max is None else at_most(raised, max)

- func: nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None) -> Tensor
  doc: Replaces NaN and the two infinities, by default with 0 and the dtype's limits.
  dtypes: all
  helpers: [kernels/operators.py, kernels/rounding.py]
  pointwise: |
    if not is_floating(self):
        return self
    high = largest(T) if posinf is None else posinf
    low = -largest(T) if neginf is None else neginf
    return nan_to_num(self, 0 if nan is None else nan, high, low)

- func: where(Tensor condition, Tensor self, Tensor other) -> Tensor
  doc: "`self` where the condition holds, and `other` elsewhere."
  dtypes: [all, float8]
  types: {condition: bool}
  pointwise: self if condition else other

# ---- Logic and bits ----

- func: logical_not(Tensor self) -> Tensor
  doc: Whether `self` is zero.
  <<: *predicate
  pointwise: not self

- func: logical_and(Tensor self, Tensor other) -> Tensor
  doc: Whether neither is zero.
  <<: *predicate
  pointwise: self and other

- func: logical_or(Tensor self, Tensor other) -> Tensor
  doc: Whether either is not zero.
  <<: *predicate
  pointwise: self or other

- func: logical_xor(Tensor self, Tensor other) -> Tensor
  doc: Whether just one is zero.
  <<: *predicate
  pointwise: bool(self) != bool(other)

- func: bitwise_not(Tensor self) -> Tensor
  doc: Each bit, flipped.
  dtypes: [bool, integral]
  pointwise: ~self

- func: bitwise_and(Tensor self, Tensor other) -> Tensor
  doc: The bits that are set in both.
  dtypes: [bool, integral]
  pointwise: self & other

- func: bitwise_or(Tensor self, Tensor other) -> Tensor
  doc: The bits that are set in either.
  dtypes: [bool, integral]
  pointwise: self | other

- func: bitwise_xor(Tensor self, Tensor other) -> Tensor
  doc: The bits that are set in just one.
  dtypes: [bool, integral]
  pointwise: self ^ other

# ---- Elementary functions ----

- func: sqrt(Tensor self) -> Tensor
  doc: The square root.
  dtypes: floating
  ulp: 0.5
  pointwise: sqrt(self)

- func: rsqrt(Tensor self) -> Tensor
  doc: "`1 / sqrt(self)`."
  dtypes: floating
  ulp: 2
  reference: opsmith.references.rsqrt
  pointwise: rsqrt(self)

- func: hypot(Tensor self, Tensor other) -> Tensor
  doc: "`sqrt(self ** 2 + other ** 2)`, with no overflow on the way."
  dtypes: floating
  ulp: 2
  reference: mpmath.hypot
  pointwise: hypot(self, other)

- func: pow(Tensor self, Tensor exponent) -> Tensor
  doc: "`self ** exponent`, with the special values of C's `pow`. A negative power of an integer rounds towards zero."
  dtypes: numeric
  ulp: 2
  reference: opsmith.references.power
  samples:
    self: anything, uniform(0, 2), log_uniform(1e-3, 1e3)
    exponent: anything, uniform(-4, 4), uniform(-300, 300), whole(-40, 40)
  pointwise: pow(self, exponent)

- func: exp(Tensor self) -> Tensor
  doc: The exponential.
  dtypes: floating
  ulp: 2
  reference: mpmath.exp
  helpers: kernels/halves.py
  pointwise: exp_for_halves(self) if T in (float16, bfloat16) else exp(self)

- func: exp2(Tensor self) -> Tensor
  doc: "`2 ** self`."
  dtypes: floating
  ulp: 2
  reference: opsmith.references.exp2
  pointwise: exp2(self)

- func: expm1(Tensor self) -> Tensor
  doc: "`exp(self) - 1`, accurate near zero."
  dtypes: floating
  ulp: 2
  reference: mpmath.expm1
  pointwise: expm1(self)

- func: log(Tensor self) -> Tensor
  doc: The natural logarithm.
  dtypes: floating
  ulp: 2
  reference: mpmath.log
  helpers: kernels/halves.py
  pointwise: log_for_halves(self) if T in (float16, bfloat16) else log(self)

- func: log1p(Tensor self) -> Tensor
  doc: "`log(1 + self)`, accurate near zero."
  dtypes: floating
  ulp: 2
  reference: mpmath.log1p
  helpers: kernels/halves.py
  pointwise: log1p_for_halves(self) if T in (float16, bfloat16) else log1p(self)

- func: log2(Tensor self) -> Tensor
  doc: The logarithm in base 2.
  dtypes: floating
  ulp: 2
  reference: opsmith.references.log2
  pointwise: log2(self)

- func: log10(Tensor self) -> Tensor
  doc: The logarithm in base 10.
  dtypes: floating
  ulp: 2
  reference: mpmath.log10
  pointwise: log10(self)

- func: logaddexp(Tensor self, Tensor other) -> Tensor
  doc: "`log(exp(self) + exp(other))`, with no overflow on the way."
  dtypes: floating
  ulp: 2
  reference: opsmith.references.logaddexp
  error_scale: logaddexp(self, other) - 2 * max(self, other) if -2 < max(self, other) < 0 else 0
  pointwise: logaddexp(self, other)

- func: sin(Tensor self) -> Tensor
  doc: The sine of an angle in radians, however large.
  dtypes: floating
  ulp: 2
  reference: mpmath.sin
  helpers: kernels/halves.py
  pointwise: sin_for_halves(self) if T in (float16, bfloat16) else sin(self)

- func: cos(Tensor self) -> Tensor
  doc: The cosine of an angle in radians, however large.
  dtypes: floating
  ulp: 2
  reference: mpmath.cos
  helpers: kernels/halves.py
  pointwise: cos_for_halves(self) if T in (float16, bfloat16) else cos(self)

- func: tan(Tensor self) -> Tensor
  doc: The tangent of an angle in radians, however large.
  dtypes: floating
  ulp: 2
  reference: mpmath.tan
  pointwise: tan(self)

- func: asin(Tensor self) -> Tensor
  doc: The inverse sine.
  dtypes: floating
  ulp: 2
  reference: mpmath.asin
  pointwise: asin(self)

- func: acos(Tensor self) -> Tensor
  doc: The inverse cosine.
  dtypes: floating
  ulp: 2
  reference: mpmath.acos
  pointwise: acos(self)

- func: atan(Tensor self) -> Tensor
  doc: The inverse tangent.
  dtypes: floating
  ulp: 2
  reference: mpmath.atan
  pointwise: atan(self)

- func: atan2(Tensor self, Tensor other) -> Tensor
  doc: The angle of the point `(other, self)`, from -pi to pi.
  dtypes: floating
  ulp: 2
  reference: opsmith.references.atan2
  pointwise: atan2(self, other)

- func: sinh(Tensor self) -> Tensor
  doc: The hyperbolic sine.
  dtypes: floating
  ulp: 2
  reference: mpmath.sinh
  pointwise: sinh(self)

- func: cosh(Tensor self) -> Tensor
  doc: The hyperbolic cosine.
  dtypes: floating
  ulp: 2
  reference: mpmath.cosh
  pointwise: cosh(self)

- func: tanh(Tensor self) -> Tensor
  doc: The hyperbolic tangent.
  dtypes: floating
  ulp: 2
  reference: mpmath.tanh
  helpers: kernels/halves.py
  pointwise: tanh_for_halves(self) if T in (float16, bfloat16) else tanh(self)

- func: asinh(Tensor self) -> Tensor
  doc: The inverse hyperbolic sine.
  dtypes: floating
  ulp: 2
  reference: mpmath.asinh
  pointwise: asinh(self)

- func: acosh(Tensor self) -> Tensor
  doc: The inverse hyperbolic cosine.
  dtypes: floating
  ulp: 2
  reference: mpmath.acosh
  pointwise: acosh(self)

- func: atanh(Tensor self) -> Tensor
  doc: The inverse hyperbolic tangent.
  dtypes: floating
  ulp: 2
  reference: mpmath.atanh
  pointwise: atanh(self)

# ---- Activations ----

- func: sigmoid(Tensor self) -> Tensor
  aliases: expit
  doc: "`1 / (1 + exp(-self))`."
  dtypes: floating
  ulp: 2
  reference: mpmath.sigmoid
  helpers: kernels/halves.py
  pointwise: sigmoid_for_halves(self) if T in (float16, bfloat16) else sigmoid(self)

- func: relu(Tensor self) -> Tensor
  doc: 0 below zero, and `self` elsewhere.
  dtypes: numeric
  pointwise: relu(self)

- func: leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor
  doc: "`self` above zero, and `negative_slope * self` elsewhere."
  dtypes: floating
  pointwise: leaky_relu(self, negative_slope)

- func: hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor
  doc: As `clamp`, but with no gradient at either bound.
  dtypes: numeric
  require: min_val <= max_val
  pointwise: hardtanh(self, min_val, max_val)

- func: elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor
  doc: "`scale * self` above zero, and `scale * alpha * expm1(input_scale * self)` elsewhere."
  dtypes: floating
  ulp: 4
  reference: opsmith.references.elu
  samples:
    alpha: [1, 1.671875]
    input_scale: [1, 0.59375]
  pointwise: elu(self, alpha, scale, input_scale)

- func: gelu(Tensor self, *, str approximate='none') -> Tensor
  doc: "`self * ndtr(self)`, or with `approximate='tanh'` the usual estimate of that."
  dtypes: floating
  ulp: 4
  reference: opsmith.references.gelu
  require: approximate in ("none", "tanh")
  samples:
    approximate: ["'none'", "'tanh'"]
  pointwise: gelu(self, approximate)

- func: silu(Tensor self) -> Tensor
  doc: "`self * sigmoid(self)`."
  dtypes: floating
  ulp: 2
  reference: opsmith.references.silu
  pointwise: silu(self)

- func: softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor
  doc: "`log1p(exp(beta * self)) / beta`, or `self` where `beta * self` is above the threshold."
  dtypes: floating
  ulp: 4
  reference: opsmith.references.softplus
  samples:
    beta: [1, 0.59375, 0.0029296875]
  pointwise: softplus(self, beta, threshold)

- func: mish(Tensor self) -> Tensor
  doc: "`self * tanh(softplus(self))`."
  dtypes: floating
  ulp: 2
  reference: opsmith.references.mish
  pointwise: mish(self)

# ---- The error function family ----

- func: erf(Tensor self) -> Tensor
  doc: The error function.
  dtypes: floating
  ulp: 4
  reference: mpmath.erf
  pointwise: erf(self)

- func: erfc(Tensor self) -> Tensor
  doc: "`1 - erf(self)`, accurate where that is small."
  dtypes: floating
  ulp: 4
  reference: opsmith.references.erfc
  pointwise: erfc(self)

- func: erfcx(Tensor self) -> Tensor
  doc: "`exp(self ** 2) * erfc(self)`, with no overflow on the way."
  dtypes: floating
  ulp: 4
  reference: opsmith.references.erfcx
  pointwise: erfcx(self)

- func: erfinv(Tensor self) -> Tensor
  doc: The inverse of `erf`.
  dtypes: floating
  ulp: 4
  reference: opsmith.references.erfinv
  pointwise: erfinv(self)

- func: ndtr(Tensor self) -> Tensor
  doc: The probability that a standard normal variable is below `self`.
  dtypes: floating
  ulp: 4
  reference: opsmith.references.ndtr
  pointwise: ndtr(self)

- func: log_ndtr(Tensor self) -> Tensor
  doc: The logarithm of `ndtr`, accurate in both tails.
  dtypes: floating
  ulp: 4
  reference: opsmith.references.log_ndtr
  pointwise: log_ndtr(self)

- func: ndtri(Tensor self) -> Tensor
  doc: The inverse of `ndtr`.
  dtypes: floating
  ulp: 4
  reference: opsmith.references.ndtri
  pointwise: ndtri(self)

# ---- Other special functions ----

- func: logit(Tensor self, float? eps=None) -> Tensor
  doc: "`log(self / (1 - self))`. With `eps`, `self` is first clamped to `[eps, 1 - eps]`."
  dtypes: floating
  ulp: 4
  reference: opsmith.references.logit
  samples:
    eps: [None, 0.0009765625]
  pointwise: logit(self) if eps is None else logit(self, eps)

- func: entr(Tensor self) -> Tensor
  doc: "`-self * log(self)`, which is 0 at zero and -inf below."
  dtypes: floating
  ulp: 4
  reference: opsmith.references.entr
  pointwise: entr(self)

- func: xlogy(Tensor self, Tensor other) -> Tensor
  doc: "`self * log(other)`, but 0 where `self` is zero and `other` is not NaN."
  dtypes: floating
  ulp: 4
  reference: opsmith.references.xlogy
  pointwise: xlogy(self, other)

- func: xlog1py(Tensor self, Tensor other) -> Tensor
  doc: "`self * log1p(other)`, but 0 where `self` is zero and `other` is not NaN."
  dtypes: floating
  ulp: 4
  reference: opsmith.references.xlog1py
  pointwise: xlog1py(self, other)

- func: sinc(Tensor self) -> Tensor
  doc: "`sin(pi * self) / (pi * self)`, which is 1 at zero."
  dtypes: floating
  ulp: 4
  reference: mpmath.sincpi
  pointwise: sinc(self)

# ---- The gamma family ----
# Below zero a result is the difference of a periodic term and a reflected one, with a root between
# each pair of poles. `error_scale` is the size of those terms.

- func: lgamma(Tensor self) -> Tensor
  aliases: gammaln
  doc: The logarithm of the gamma function's absolute value.
  dtypes: floating
  ulp: 4
  error_scale: abs(lgamma(1 - self)) + abs(lgamma(1 - self) + lgamma(self)) if self < 0 else 0
  reference: opsmith.references.lgamma
  pointwise: lgamma(self)

- func: digamma(Tensor self) -> Tensor
  aliases: psi
  doc: The derivative of `lgamma`.
  dtypes: floating
  ulp: 4
  error_scale: abs(digamma(1 - self)) + abs(digamma(1 - self) - digamma(self)) if self < 0 else 0
  reference: mpmath.digamma
  pointwise: digamma(self)

- func: trigamma(Tensor self) -> Tensor
  doc: The derivative of `digamma`.
  dtypes: floating
  ulp: 4
  reference: opsmith.references.trigamma
  pointwise: trigamma(self)

- func: polygamma(int n, Tensor self) -> Tensor
  doc: The n-th derivative of `digamma`.
  dtypes: floating
  require: n >= 0
  ulp: 4
  error_scale: abs(polygamma(n, 1 - self)) if self < 0 and n % 2 == 0 else 0
  reference: opsmith.references.polygamma
  samples: {n: [2, 3, 10, 41]}
  pointwise: polygamma(n, self)

# ---- Bessel and Airy functions ----
# At a root of a wave, a sine and a cosine cancel. `error_scale` is their size there, which is half
# the wave's height.

- func: bessel_j0(Tensor self) -> Tensor
  doc: The Bessel function of the first kind, of order 0.
  dtypes: floating
  ulp: 4
  error_scale: 0.4 / sqrt(abs(self)) if abs(self) > 2 else 0
  reference: opsmith.references.special.bessel_j0
  samples:
    self: anything, uniform(-40, 40)
  pointwise: bessel_j0(self)

- func: bessel_j1(Tensor self) -> Tensor
  doc: The Bessel function of the first kind, of order 1.
  dtypes: floating
  ulp: 4
  error_scale: 0.4 / sqrt(abs(self)) if abs(self) > 3 else 0
  reference: opsmith.references.special.bessel_j1
  samples:
    self: anything, uniform(-40, 40)
  pointwise: bessel_j1(self)

- func: bessel_y0(Tensor self) -> Tensor
  doc: The Bessel function of the second kind, of order 0.
  dtypes: floating
  ulp: 4
  error_scale: 0.4 / sqrt(self) if self > 0.5 else 0
  reference: opsmith.references.special.bessel_y0
  samples:
    self: anything, uniform(0, 3), uniform(0, 40)
  pointwise: bessel_y0(self)

- func: bessel_y1(Tensor self) -> Tensor
  doc: The Bessel function of the second kind, of order 1.
  dtypes: floating
  ulp: 4
  error_scale: 0.4 / sqrt(self) if self > 1.5 else 0
  reference: opsmith.references.special.bessel_y1
  samples:
    self: anything, uniform(0, 3), uniform(0, 40)
  pointwise: bessel_y1(self)

- func: spherical_bessel_j0(Tensor x) -> Tensor
  doc: "`sin(x) / x`, the spherical Bessel function of order 0."
  dtypes: floating
  ulp: 4
  reference: mpmath.sinc
  pointwise: spherical_bessel_j0(x)

- func: i0(Tensor self) -> Tensor
  doc: The modified Bessel function of the first kind, of order 0.
  aliases: [modified_bessel_i0]
  dtypes: floating
  ulp: 4
  reference: opsmith.references.special.i0
  samples:
    self: anything, uniform(-40, 40)
  pointwise: i0(self)

- func: i1(Tensor self) -> Tensor
  doc: The modified Bessel function of the first kind, of order 1.
  aliases: [modified_bessel_i1]
  dtypes: floating
  ulp: 4
  reference: opsmith.references.special.i1
  samples:
    self: anything, uniform(-40, 40)
  pointwise: i1(self)

- func: i0e(Tensor self) -> Tensor
  doc: "`exp(-abs(self)) * i0(self)`."
  dtypes: floating
  ulp: 4
  reference: opsmith.references.special.i0e
  samples:
    self: anything, uniform(-40, 40)
  pointwise: i0e(self)

- func: i1e(Tensor self) -> Tensor
  doc: "`exp(-abs(self)) * i1(self)`."
  dtypes: floating
  ulp: 4
  reference: opsmith.references.special.i1e
  samples:
    self: anything, uniform(-40, 40)
  pointwise: i1e(self)

- func: modified_bessel_k0(Tensor self) -> Tensor
  doc: The modified Bessel function of the second kind, of order 0.
  dtypes: floating
  ulp: 4
  reference: opsmith.references.special.modified_bessel_k0
  pointwise: modified_bessel_k0(self)

- func: modified_bessel_k1(Tensor self) -> Tensor
  doc: The modified Bessel function of the second kind, of order 1.
  dtypes: floating
  ulp: 4
  reference: opsmith.references.special.modified_bessel_k1
  pointwise: modified_bessel_k1(self)

- func: scaled_modified_bessel_k0(Tensor x) -> Tensor
  doc: "`exp(x) * modified_bessel_k0(x)`."
  dtypes: floating
  ulp: 4
  reference: opsmith.references.special.scaled_modified_bessel_k0
  pointwise: scaled_modified_bessel_k0(x)

- func: scaled_modified_bessel_k1(Tensor x) -> Tensor
  doc: "`exp(x) * modified_bessel_k1(x)`."
  dtypes: floating
  ulp: 4
  reference: opsmith.references.special.scaled_modified_bessel_k1
  pointwise: scaled_modified_bessel_k1(x)

- func: airy_ai(Tensor x) -> Tensor
  doc: Airy's function Ai.
  dtypes: floating
  ulp: 4
  error_scale: 0.28 / sqrt(sqrt(-x)) if x < -2 else 0
  reference: opsmith.references.special.airy_ai
  samples:
    x: anything, uniform(-4, 4), uniform(-100, 100)
  pointwise: airy_ai(x)

# ---- Orthogonal polynomials ----
# At a root the two terms of the recurrence cancel. `error_scale` is no larger than they are.

- func: chebyshev_polynomial_t(Tensor x, Tensor n) -> Tensor
  doc: Chebyshev's polynomial of the first kind, of degree `n`.
  dtypes: floating
  ulp: 4
  error_scale: abs(x * chebyshev_polynomial_t(x, trunc(n) - 1))
  reference: opsmith.references.special.chebyshev_polynomial_t
  samples:
    x: anything, uniform(-1.1, 1.1)
    n: whole(-1, 40)
  pointwise: chebyshev_polynomial_t(x, n)

- func: chebyshev_polynomial_u(Tensor x, Tensor n) -> Tensor
  doc: Chebyshev's polynomial of the second kind, of degree `n`.
  dtypes: floating
  ulp: 4
  error_scale: abs(x * chebyshev_polynomial_u(x, trunc(n) - 1))
  reference: opsmith.references.special.chebyshev_polynomial_u
  samples:
    x: anything, uniform(-1.1, 1.1)
    n: whole(-1, 40)
  pointwise: chebyshev_polynomial_u(x, n)

- func: chebyshev_polynomial_v(Tensor x, Tensor n) -> Tensor
  doc: Chebyshev's polynomial of the third kind, of degree `n`.
  dtypes: floating
  ulp: 4
  error_scale: abs(x * chebyshev_polynomial_v(x, trunc(n) - 1))
  reference: opsmith.references.special.chebyshev_polynomial_v
  samples:
    x: anything, uniform(-1.1, 1.1)
    n: whole(-1, 40)
  pointwise: chebyshev_polynomial_v(x, n)

- func: chebyshev_polynomial_w(Tensor x, Tensor n) -> Tensor
  doc: Chebyshev's polynomial of the fourth kind, of degree `n`.
  dtypes: floating
  ulp: 4
  error_scale: abs(x * chebyshev_polynomial_w(x, trunc(n) - 1))
  reference: opsmith.references.special.chebyshev_polynomial_w
  samples:
    x: anything, uniform(-1.1, 1.1)
    n: whole(-1, 40)
  pointwise: chebyshev_polynomial_w(x, n)

- func: shifted_chebyshev_polynomial_t(Tensor x, Tensor n) -> Tensor
  doc: "`chebyshev_polynomial_t(2 * x - 1, n)`, with the argument not rounded."
  dtypes: floating
  ulp: 4
  error_scale: abs((2 * x - 1) * shifted_chebyshev_polynomial_t(x, trunc(n) - 1))
  reference: opsmith.references.special.shifted_chebyshev_polynomial_t
  samples:
    x: anything, uniform(-0.1, 1.1)
    n: whole(-1, 40)
  pointwise: shifted_chebyshev_polynomial_t(x, n)

- func: shifted_chebyshev_polynomial_u(Tensor x, Tensor n) -> Tensor
  doc: "`chebyshev_polynomial_u(2 * x - 1, n)`, with the argument not rounded."
  dtypes: floating
  ulp: 4
  error_scale: abs((2 * x - 1) * shifted_chebyshev_polynomial_u(x, trunc(n) - 1))
  reference: opsmith.references.special.shifted_chebyshev_polynomial_u
  samples:
    x: anything, uniform(-0.1, 1.1)
    n: whole(-1, 40)
  pointwise: shifted_chebyshev_polynomial_u(x, n)

- func: shifted_chebyshev_polynomial_v(Tensor x, Tensor n) -> Tensor
  doc: "`chebyshev_polynomial_v(2 * x - 1, n)`, with the argument not rounded."
  dtypes: floating
  ulp: 4
  error_scale: abs((2 * x - 1) * shifted_chebyshev_polynomial_v(x, trunc(n) - 1))
  reference: opsmith.references.special.shifted_chebyshev_polynomial_v
  samples:
    x: anything, uniform(-0.1, 1.1)
    n: whole(-1, 40)
  pointwise: shifted_chebyshev_polynomial_v(x, n)

- func: shifted_chebyshev_polynomial_w(Tensor x, Tensor n) -> Tensor
  doc: "`chebyshev_polynomial_w(2 * x - 1, n)`, with the argument not rounded."
  dtypes: floating
  ulp: 4
  error_scale: abs((2 * x - 1) * shifted_chebyshev_polynomial_w(x, trunc(n) - 1))
  reference: opsmith.references.special.shifted_chebyshev_polynomial_w
  samples:
    x: anything, uniform(-0.1, 1.1)
    n: whole(-1, 40)
  pointwise: shifted_chebyshev_polynomial_w(x, n)

- func: hermite_polynomial_h(Tensor x, Tensor n) -> Tensor
  doc: The physicists' Hermite polynomial of degree `n`.
  dtypes: floating
  ulp: 4
  error_scale: abs(x * hermite_polynomial_h(x, trunc(n) - 1))
  reference: opsmith.references.special.hermite_polynomial_h
  samples:
    x: anything, uniform(-9, 9)
    n: whole(-1, 40)
  pointwise: hermite_polynomial_h(x, n)

- func: hermite_polynomial_he(Tensor x, Tensor n) -> Tensor
  doc: The probabilists' Hermite polynomial of degree `n`.
  dtypes: floating
  ulp: 4
  error_scale: abs(x * hermite_polynomial_he(x, trunc(n) - 1))
  reference: opsmith.references.special.hermite_polynomial_he
  samples:
    x: anything, uniform(-12, 12)
    n: whole(-1, 40)
  pointwise: hermite_polynomial_he(x, n)

- func: laguerre_polynomial_l(Tensor x, Tensor n) -> Tensor
  doc: Laguerre's polynomial of degree `n`.
  dtypes: floating
  ulp: 4
  error_scale: abs((2 - (x + 1) / n) * laguerre_polynomial_l(x, trunc(n) - 1))
  reference: opsmith.references.special.laguerre_polynomial_l
  samples:
    x: anything, uniform(-2, 150)
    n: whole(-1, 40)
  pointwise: laguerre_polynomial_l(x, n)

- func: legendre_polynomial_p(Tensor x, Tensor n) -> Tensor
  doc: Legendre's polynomial of degree `n`.
  dtypes: floating
  ulp: 4
  error_scale: abs(x * legendre_polynomial_p(x, trunc(n) - 1))
  reference: opsmith.references.special.legendre_polynomial_p
  samples:
    x: anything, uniform(-1.1, 1.1)
    n: whole(-1, 40)
  pointwise: legendre_polynomial_p(x, n)

# ---- The incomplete and multivariate gamma functions, and zeta ----

- func: gammainc(Tensor self, Tensor other) -> Tensor
  doc: The regularised lower incomplete gamma function of order `self`, in which it has no derivative.
  dtypes: floating
  ulp: 4
  reference: opsmith.references.special.gammainc
  samples:
    self: anything, log_uniform(0.01, 300)
    other: anything, log_uniform(0.01, 300)
  pointwise: gammainc(self, other)

- func: gammaincc(Tensor self, Tensor other) -> Tensor
  doc: "`1 - gammainc(self, other)`, accurate where that is small."
  dtypes: floating
  ulp: 4
  reference: opsmith.references.special.gammaincc
  samples:
    self: anything, log_uniform(0.01, 300)
    other: anything, log_uniform(0.01, 300)
  pointwise: gammaincc(self, other)

- func: multigammaln(Tensor self, int p) -> Tensor
  doc: The logarithm of the multivariate gamma function in `p` dimensions.
  dtypes: floating
  require: 1 <= p <= 1048576
  ulp: 4
  error_scale: 2 * multigammaln(0.5 * (p + 1) - min(self, 0), p) if self < 0.5 * (p - 1) else 0
  reference: opsmith.references.special.multigammaln
  samples:
    self: anything, uniform(-5, 30)
    p: [1, 2, 3, 10]
  pointwise: multigammaln(self, p)

- func: zeta(Tensor self, Tensor other) -> Tensor
  doc: Hurwitz's zeta function, the sum of `(other + k) ** -self` from k = 0. It has no derivative in `self`.
  dtypes: floating
  ulp: 4
  error_scale: zeta(self, abs(other - round(other))) if other < 0 and self > 2 * floor(self / 2) else 0
  reference: opsmith.references.special.zeta
  samples:
    self: anything, uniform(1, 12), whole(2, 40)
    other: anything, uniform(-10, 10), log_uniform(0.01, 1000)
  pointwise: zeta(self, other)

# ---- Reductions ----

- func: sum(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: The sum over `dim`, or over every dim. Integers and bools add up in int64.
  <<: &reduction {dims: dim, keepdim: keepdim}
  dtypes: all
  integers: int64
  ulp: 8
  error_scale: sum(abs(self))
  rowwise: sum(self)

- func: prod(Tensor self, int? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: The product over `dim`, or over every dim. Integers and bools multiply in int64.
  <<: *reduction
  dtypes: all
  integers: int64
  rowwise: prod(self)

- func: amax(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor
  doc: The greatest element over `dim`, or over every dim. NaN wins.
  <<: *reduction
  dtypes: all
  rowwise: max(self)

- func: amin(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor
  doc: The least element over `dim`, or over every dim. NaN wins.
  <<: *reduction
  dtypes: all
  rowwise: min(self)

- func: argmax(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
  doc: The index of the first greatest element along `dim`, or in C order. NaN wins.
  <<: *reduction
  dtypes: all
  out_dtype: int64
  rowwise: argmax(self)

- func: argmin(Tensor self, int? dim=None, bool keepdim=False) -> Tensor
  doc: The index of the first least element along `dim`, or in C order. NaN wins.
  <<: *reduction
  dtypes: all
  out_dtype: int64
  rowwise: argmin(self)

- func: any(Tensor self, int[1]? dim=None, bool keepdim=False) -> Tensor
  doc: Whether some element over `dim`, or over every dim, is not zero.
  <<: &logical
    <<: *reduction
    dtypes: all
    out_dtype: bool
    # To PyTorch's `any` and `all` an empty list means no dim, and to its other reductions every dim.
    require: dim is None or len(dim) > 0
  rowwise: any(self)

- func: all(Tensor self, int[1]? dim=None, bool keepdim=False) -> Tensor
  doc: Whether no element over `dim`, or over every dim, is zero.
  <<: *logical
  rowwise: all(self)

# ---- Statistics and norms ----

- func: mean(Tensor self, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: The mean over `dim`, or over every dim.
  <<: &moment
    <<: *reduction
    dtypes: floating
    ulp: 8
    helpers: kernels/moments.py
  error_scale: safe_mean(abs(self))
  rowwise: safe_mean(self)
  derivative: grad / row_length()

- func: var.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor
  doc: The sum of squared deviations from the mean, over the count less `correction` (by default 1).
  <<: *moment
  reference: opsmith.references.rows.var
  rowwise: variance(self, 1 if correction is None else correction)
  derivative: grad * variance_slope(self, 1 if correction is None else correction)

- func: var.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor
  compose: var(self, dim, correction=1 if unbiased else 0, keepdim=keepdim)

- func: var(Tensor self, bool unbiased=True) -> Tensor
  compose: var(self, None, unbiased)

- func: std.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor
  doc: The square root of `var`.
  <<: *moment
  reference: opsmith.references.rows.std
  rowwise: standard_deviation(self, 1 if correction is None else correction)
  derivative: grad * standard_deviation_slope(self, 1 if correction is None else correction)

- func: std.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor
  compose: std(self, dim, correction=1 if unbiased else 0, keepdim=keepdim)

- func: std(Tensor self, bool unbiased=True) -> Tensor
  compose: std(self, None, unbiased)

- func: vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor
  doc: "`sum(abs(self) ** ord) ** (1 / ord)`, or its limit at either infinity. Order 0 counts what is not zero."
  <<: *reduction
  dtypes: floating
  ulp: 8
  error_scale: norm(self, ord) / abs(ord) if 0 < abs(ord) < 1 else 0
  helpers: kernels/norms.py
  reference: opsmith.references.rows.vector_norm
  samples: {ord: [2, 0, 1, 3, 0.5, -1, inf, -inf]}
  rowwise: norm(self, ord)

- func: layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, Tensor? bias=None, float eps=1e-05) -> Tensor
  doc: "`(input - mean) / sqrt(var + eps) * weight + bias`, over the last dims, which have `normalized_shape`."
  dtypes: floating
  types: {weight: T, bias: T}
  require:
    - &has_normalized_shape len(normalized_shape) > 0 and input.shape[-len(normalized_shape):] == normalized_shape
    - &weight_fits weight is None or weight.shape == normalized_shape
    - bias is None or bias.shape == normalized_shape
  dims: range(-len(normalized_shape), 0)
  ulp: 8
  error_scale: max(abs(standardized(input, eps))) * (1.0 if weight is None else abs(weight))
  helpers: kernels/moments.py
  reference: opsmith.references.rows.layer_norm
  rowwise: |
    y = standardized(input, eps)
    return fma(y, 1.0 if weight is None else weight, -0.0 if bias is None else bias)
  derivative:
    input: standardized_gradient(input, grad if weight is None else grad * weight, eps)
    weight: grad * standardized(input, eps)
    bias: grad

- func: rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, float? eps=None) -> Tensor
  doc: "`input / sqrt(mean(input ** 2) + eps) * weight`, over the last dims, which have `normalized_shape`."
  dtypes: floating
  types: {weight: T}
  require: [*has_normalized_shape, *weight_fits]
  dims: range(-len(normalized_shape), 0)
  ulp: 8
  helpers: kernels/moments.py
  reference: opsmith.references.rows.rms_norm
  samples: {eps: [1e-6, 0.5, None]}
  rowwise: |
    y = over_root_mean_square(input, EPSILON if eps is None else eps)
    return y if weight is None else y * weight
  derivative:
    input: over_root_mean_square_gradient(input, grad if weight is None else grad * weight, EPSILON if eps is None else eps)
    weight: grad * over_root_mean_square(input, EPSILON if eps is None else eps)

# ---- The softmax family ----

- func: logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor
  doc: "`log(sum(exp(self)))` over `dim`."
  <<: *reduction
  dtypes: floating
  ulp: 8
  error_scale: abs(max(self))
  helpers: kernels/softmax.py
  reference: opsmith.references.rows.logsumexp
  rowwise: logsumexp(self, short=T in (float16, bfloat16))
  derivative: spread_by_softmax(self, grad, short=T in (float16, bfloat16))

- func: softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
  doc: "`exp(self) / sum(exp(self))` along `dim`."
  dtypes: floating
  dims: dim
  ulp: 4
  helpers: kernels/softmax.py
  reference: opsmith.references.rows.softmax
  rowwise: softmax(self, short=T in (float16, bfloat16))
  derivative: softmax_gradient(self, grad, short=T in (float16, bfloat16))

- func: log_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
  doc: "`self - logsumexp(self)` along `dim`."
  dtypes: floating
  dims: dim
  ulp: 8
  helpers: kernels/softmax.py
  reference: opsmith.references.rows.log_softmax
  rowwise: log_softmax(self, short=T in (float16, bfloat16))
  derivative: grad - spread_by_softmax(self, sum(grad), short=T in (float16, bfloat16))

# ---- Gathers and scatters ----

- func: gather(Tensor self, int dim, Tensor index) -> Tensor
  doc: For each place in `index`, the element of `self` there, but with the index as its coordinate in `dim`.
  dtypes: [all, float8]
  types: {index: index}
  shape: index.shape
  views:
    self: along(self, dim, index.shape)
  indexed: out[i] = self[*i, index[i]]

- func: index_select(Tensor self, int dim, Tensor index) -> Tensor
  doc: The slices of `self` along `dim` that the one-dim `index` names.
  dtypes: [all, float8]
  types: {index: index}
  shape: replace(self.shape, dim, prod(index.shape))
  views:
    self: along(self, dim, out.shape)
    index: laid_along(index, dim, self.ndim)
  indexed: out[i] = self[*i, index[i]]

- func: scatter_add(Tensor self, int dim, Tensor index, Tensor src) -> Tensor
  doc: A copy of `self`, to which each element of `src` is added where `gather` would have read it.
  dtypes: all
  types: {index: index}
  shape: self.shape
  fill: self
  over: index.shape
  views:
    out: along(out, dim, index.shape)
    src: crop(src, index.shape)
  indexed: out[*i, index[i]] += src[i]
