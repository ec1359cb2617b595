# Seeds with a helper file and stated derivatives, which few other schemas have.
- func: ramp(Tensor x, Tensor? y=None, int terms=3, str mode="soft") -> Tensor
  dtypes: floating
  helpers: helped.py
  pointwise: |
    low, high = parted(x, scale=2)
    if mode == "soft" and y is not None:
        return soft(low) * y
    return series(high, terms) + STEPS[int(x)]

- func: scaled(Tensor x, Tensor weight) -> (Tensor y, Tensor size)
  dtypes: floating
  helpers: helped.py
  derivative:
    weight: grad_y * x / result_size
  rowwise: |
    size = length(x)
    return soft(x) * weight / size, size

- func: spread(Tensor x, Tensor places, int count) -> Tensor
  dtypes: floating
  types: {places: index}
  helpers: helped.py
  shape: (count,)
  over: x.shape
  indexed: |
    for k in range(2):
        out[places[i] + k] += series(x[i], k)

- func: chained(Tensor x, Tensor y, bool twice=False) -> Tensor
  derivative:
    x: grad * ramp(y)
  compose: |
    z = ramp(x, y)
    if twice:
        z = z * y
    return z
