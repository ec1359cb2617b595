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

# ---- Arithmetic ----

- func: add(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  doc: "`self + alpha * other`, with the product not rounded."
  dtypes: all
  pointwise: |
    if T == bool:
        return self or (other and alpha != 0)
    return fma(alpha, other, self)

- func: sub(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor
  doc: "`self - alpha * other`, with the product not rounded."
  dtypes: numeric
  pointwise: fma(-alpha, other, self)

- func: mul(Tensor self, Tensor other) -> Tensor
  doc: The product.
  dtypes: all
  pointwise: self and other if T == bool else self * other

- func: div(Tensor self, Tensor other) -> Tensor
  doc: The quotient, exactly rounded. Integers are promoted to floats.
  dtypes: floating
  pointwise: self / other

- func: where(Tensor condition, Tensor self, Tensor other) -> Tensor
  doc: "`self` where the condition holds, and `other` elsewhere."
  dtypes: [all, float8]
  types: {condition: bool}
  pointwise: self if condition else other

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

- func: exp(Tensor self) -> Tensor
  doc: The exponential.
  dtypes: floating
  ulp: 2
  reference: mpmath.exp
  helpers: kernels/halves.py
  pointwise: exp_for_halves(self) if T in (float16, bfloat16) else exp(self)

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

- func: tanh(Tensor self) -> Tensor
  doc: The hyperbolic tangent.
  dtypes: floating
  ulp: 2
  reference: mpmath.tanh
  helpers: kernels/halves.py
  pointwise: tanh_for_halves(self) if T in (float16, bfloat16) else tanh(self)

- func: sigmoid(Tensor self) -> Tensor
  doc: "`1 / (1 + exp(-self))`."
  dtypes: floating
  ulp: 2
  reference: mpmath.sigmoid
  helpers: kernels/halves.py
  pointwise: sigmoid_for_halves(self) if T in (float16, bfloat16) else sigmoid(self)

# ---- The gamma family ----
# Below zero a result is the difference of a periodic term and a reflected one, with a root between
# each pair of poles. `error_scale` is the size of those terms.

- func: lgamma(Tensor self) -> Tensor
  doc: The logarithm of the gamma function's absolute value.
  dtypes: floating
  ulp: 4
  error_scale: abs(lgamma(1 - self)) + abs(lgamma(1 - self) + lgamma(self)) if self < 0 else 0
  reference: opsmith.references.lgamma
  pointwise: lgamma(self)

- func: digamma(Tensor self) -> Tensor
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
  pointwise: polygamma(n, self)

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

- func: var.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor
  doc: The sum of squared deviations from the mean, over the count less `correction` (by default 1).
  <<: *moment
  rowwise: variance(self, 1 if correction is None else correction)

- func: var.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor
  compose: var(self, dim, correction=1 if unbiased else 0, keepdim=keepdim)

- func: var(Tensor self, bool unbiased=True) -> Tensor
  compose: var(self, None, unbiased)

- func: std.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> Tensor
  doc: The square root of `var`.
  <<: *moment
  rowwise: standard_deviation(self, 1 if correction is None else correction)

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
  rowwise: |
    y = standardized(input, eps)
    return fma(y, 1.0 if weight is None else weight, -0.0 if bias is None else bias)

- func: rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, float? eps=None) -> Tensor
  doc: "`input / sqrt(mean(input ** 2) + eps) * weight`, over the last dims, which have `normalized_shape`."
  dtypes: floating
  types: {weight: T}
  require: [*has_normalized_shape, *weight_fits]
  dims: range(-len(normalized_shape), 0)
  ulp: 8
  helpers: kernels/moments.py
  rowwise: |
    y = over_root_mean_square(input, EPSILON if eps is None else eps)
    return y if weight is None else y * weight

# ---- The softmax family ----

- func: logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor
  doc: "`log(sum(exp(self)))` over `dim`."
  <<: *reduction
  dtypes: floating
  ulp: 8
  error_scale: abs(max(self))
  helpers: kernels/softmax.py
  rowwise: logsumexp(self, short=T in (float16, bfloat16))

- func: softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
  doc: "`exp(self) / sum(exp(self))` along `dim`."
  dtypes: floating
  dims: dim
  ulp: 4
  helpers: kernels/softmax.py
  rowwise: softmax(self, short=T in (float16, bfloat16))

- func: log_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor
  doc: "`self - logsumexp(self)` along `dim`."
  dtypes: floating
  dims: dim
  ulp: 8
  helpers: kernels/softmax.py
  rowwise: log_softmax(self, short=T in (float16, bfloat16))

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
