- func: arithmetic(Tensor a, Tensor b, Tensor? c=None, float beta=1.5) -> Tensor
  <<: &double {dtypes: float64}
  pointwise: |
    y = fma(a, b, -a) / (1 + b * b) - sqrt(abs(a) + 1) * beta + floor(a) + lesser(a, b)
    return y if c is None else y * greater(c, a)

- func: branches(Tensor a, Tensor b) -> (Tensor, Tensor, Tensor)
  <<: *double
  out_dtype: {out2: int64}
  pointwise: |
    if a > 0:
        if b > 0.3:
            return log(a) * sin(b), b, 1
        return exp(a * b), 2.0, 2
    return tanh(a - b), a * a * b, int(b)

- func: series(Tensor x, Tensor y, int terms) -> Tensor
  <<: *double
  pointwise: |
    total = y
    for k in range(1, terms):
        if k % 3 == 0 or x > 1:
            continue
        for j in range(k):
            total -= sin(k * x + j) * y
    return total

- func: newton(Tensor x, Tensor start) -> Tensor
  <<: *double
  pointwise: |
    root, passes = abs(start) + 1, 0
    while passes < 2 + int(abs(x)):
        root = 0.5 * (root + x * x / root)
        passes += 1
        if root > 2.2:
            return root * x
    return root

- func: differences(Tensor self, Tensor scale) -> Tensor
  <<: *double
  views:
    before: narrow(self, -1, 0, self.shape[-1] - 2)
    after: narrow(self, -1, 1, self.shape[-1] - 2)
  pointwise: (after - before * before) * scale

- func: butterfly(Tensor self, Tensor scale) -> Tensor
  <<: *double
  shape: self.shape
  views: {self: pairs(self), out: halves(out)}
  pointwise: |
    even, odd = self
    return even * odd * scale, even - odd

- func: decay_head(Tensor(a!) average, Tensor sample) -> ()
  <<: *double
  views: {average: "narrow(average, -1, 0, 2)"}
  pointwise: average = average * average * sample

- func: row_mix(Tensor x, Tensor w, Tensor bias, int dim, bool keep) -> (Tensor, Tensor)
  <<: *double
  per_row: bias
  dims: dim
  keepdim: keep
  rowwise: |
    top = max(x)
    e = exp(x - top)
    y = e / sum(e) * w + bias * mean(x * x)
    return y * min(w * x), log(sum(e)) * bias + prod(x)

- func: row_branches(Tensor x, Tensor w) -> Tensor
  <<: *double
  rowwise: |
    if sum(x) > 0:
        return x * sum(x * w)
    return x / sqrt(sum(x * x)) if x > 0 else w

- func: row_items(Tensor x, Tensor k) -> Tensor
  <<: *double
  types: {k: index}
  per_row: k
  rowwise: |
    total = 0.0
    for j in range(2):
        total += x[j] * x[k]
    return (x - x[k]) * x[0] + total

- func: row_neighbours(Tensor x) -> Tensor
  <<: *double
  rowwise: (x[i - 1] if i > 0 else 0.0) * x[row_length() - 1 - i] * sum(x)

- func: row_scan(Tensor x) -> Tensor
  <<: *double
  rowwise: |
    total = 0.0
    for j in range(i + 1):
        total += x[j] * x
    return total

- func: stated_slope(Tensor x, Tensor y) -> Tensor
  <<: *double
  derivative: {x: result, y: result / y}
  pointwise: from_bits(to_bits(exp(x) * y))

- func: stated_in_part(Tensor x, Tensor w) -> Tensor
  <<: *double
  derivative: {x: 2 * x * sum(grad * w)}
  rowwise: sum(x * x) * w

- func: pool(Tensor x, Tensor scale) -> Tensor
  <<: *double
  shape: (x.shape[0] - 2, *x.shape[1:])
  indexed: |
    best = -inf
    for k in range(3):
        best = max(best, x[i[0] + k, *i[1:]] * scale[i])
    out[i] = best * best

- func: two_ways(Tensor x) -> Tensor
  <<: *double
  shape: x.shape
  indexed: out[i] = x[i] * x[i[1], i[0]]

- func: overwrite(Tensor x, Tensor base, Tensor places) -> Tensor
  <<: *double
  types: {places: index}
  shape: x.shape
  fill: base
  over: x.shape[:1]
  indexed: |
    out[*i, 0] += x[*i, 1]
    for k in range(x.shape[1]):
        out[*i, places[*i, k]] = x[*i, k] * x[*i, 0]
    if x[*i, 0] > 0:
        out[*i, 1] = x[*i, 2] ** 2

- func: square_some(Tensor(a!) x, Tensor y) -> Tensor
  <<: *double
  shape: x.shape[:1]
  over: x.shape[:1]
  indexed: |
    out[i] = x[*i, 0] * y[i]
    for k in range(1, x.shape[1]):
        x[*i, k] = x[*i, k] ** 2 * y[i]

- func: spread(Tensor value, int[] size) -> Tensor
  <<: *double
  shape: size
  fill: value

- func: composed(Tensor x, Tensor y) -> Tensor
  compose: |
    z = x * y
    decay_head(z, sum(y))
    return two_ways(z) + x

- func: stated_composed(Tensor x, Tensor y) -> Tensor
  derivative: {x: grad * y * twice(x)}
  compose: x * x * y

- func: twice(Tensor x) -> Tensor
  <<: *double
  pointwise: 2 * x

- func: segment_max(Tensor base, Tensor x, Tensor segments) -> (Tensor most, Tensor total)
  dtypes: [float16, float32, float64]
  types: {segments: index}
  shape: base.shape
  fill: base
  over: x.shape
  indexed: |
    atomic_max(most[segments[i]], x[i] * x[i] / 3)
    total[segments[i]] += x[i]
