# Ten ops as a user would first write them, with no thought for speed.

- func: snake(Tensor self, Tensor alpha) -> Tensor
  dtypes: floating
  pointwise: self + sin(alpha * self) ** 2 / alpha

- func: soft_cap(Tensor self, float cap) -> Tensor
  dtypes: floating
  pointwise: cap * tanh(self / cap)

- func: haversine(Tensor lat1, Tensor lon1, Tensor lat2, Tensor lon2) -> Tensor
  dtypes: floating
  pointwise: |
    h = sin((lat2 - lat1) / 2) ** 2 + cos(lat1) * cos(lat2) * sin((lon2 - lon1) / 2) ** 2
    return 12742 * asin(sqrt(h))

- func: call_price(Tensor spot, Tensor strike, Tensor years, float rate, float volatility) -> Tensor
  dtypes: floating
  pointwise: |
    spread = volatility * sqrt(years)
    d = (log(spot / strike) + rate * years) / spread + spread / 2
    return spot * ndtr(d) - strike * exp(-rate * years) * ndtr(d - spread)

- func: adam_step(Tensor param, Tensor grad, Tensor m, Tensor v, float rate) -> (Tensor, Tensor, Tensor)
  dtypes: floating
  pointwise: |
    m = 0.9 * m + 0.1 * grad
    v = 0.999 * v + 0.001 * grad * grad
    return param - rate * m / (sqrt(v) + 1e-8), m, v

- func: hash_bucket(Tensor self, int buckets) -> Tensor
  dtypes: [int32, int64]
  pointwise: |
    h = (self ^ (self >> 15)) * 1540483477
    return (h ^ (h >> 13)) % buckets

- func: cosine_similarity(Tensor a, Tensor b) -> Tensor
  dtypes: floating
  rowwise: sum(a * b) / sqrt(sum(a * a) * sum(b * b) + 1e-4)

- func: softmax_entropy(Tensor logits) -> Tensor
  dtypes: floating
  rowwise: |
    shifted = logits - max(logits)
    weights = exp(shifted)
    return log(sum(weights)) - sum(weights * shifted) / sum(weights)

- func: laplacian(Tensor image) -> Tensor
  dtypes: floating
  require: image.ndim == 2
  shape: (image.shape[0] - 2, image.shape[1] - 2)
  indexed: |
    y, x = i[0] + 1, i[1] + 1
    around = image[y - 1, x] + image[y + 1, x] + image[y, x - 1] + image[y, x + 1]
    out[i] = around - 4 * image[y, x]

- func: interpolate(Tensor places, Tensor table) -> Tensor
  dtypes: floating
  require: table.ndim == 1
  shape: places.shape
  indexed: |
    below = int(places[i])
    out[i] = table[below] + (places[i] - below) * (table[below + 1] - table[below])
