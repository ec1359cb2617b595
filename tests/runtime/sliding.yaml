# Indexed ops whose subscripts change from lane to lane.

- func: pick_line(Tensor x, int length, int slope, int offset, int divisor, int shear, str edge) -> Tensor
  dtypes: [int16, float32]
  shape: (x.shape[0], length)
  indexed: |
    k, n = (slope * i[1] + offset) // divisor, x.shape[1]
    if edge == "wrap":
        k = k % n
    elif edge == "clamp":
        k = min(max(k, 0), n - 1)
    elif edge == "reflect":
        k = n - 1 - abs(n - 1 - abs(k) % (2 * n - 1))
    if edge != "zero" or 0 <= k < n:
        out[i] = x[i[0], k + shear * i[0]]

- func: repeat_each(Tensor x, int times) -> Tensor
  dtypes: [int16]
  shape: (x.shape[0], x.shape[1] * times)
  indexed: out[i] = x[i[0], i[1] // times]

- func: band(Tensor x, Tensor widths) -> Tensor
  dtypes: [uint8, float64]
  types: {widths: index}
  shape: x.shape
  indexed: out[i] = x[i] + cast(i[-1], T) if abs(i[-1] - i[-2]) != widths[i[-2]] else 1

- func: correlate(Tensor x, Tensor w, Tensor bias, int stride, int padding) -> Tensor
  dtypes: [bfloat16, float32]
  shape: (x.shape[0], x.shape[1], x.shape[2] // stride)
  indexed: |
    total = bias[i]
    for k in range(w.shape[1]):
        t = stride * i[2] + k - padding
        if 0 <= t < x.shape[2]:
            total += w[i[1], k] * x[i[0], i[1], t]
    out[i] = total

- func: bend(Tensor x) -> Tensor
  dtypes: [float16, float32]
  shape: (x.shape[0], x.shape[1] - 2)
  indexed: out[i] = x[i[0], i[1]] - 2 * x[i[0], i[1] + 1] + 3 * x[i[0], i[1] + 2]

# It has enough arithmetic for lanes to pay.
- func: interpolate(Tensor places, Tensor table) -> Tensor
  dtypes: [float32, float64]
  shape: places.shape
  indexed: |
    p = places[i]
    k = int(floor(p))
    share = p - k
    eased = share * share * share * (share * (6 * share - 15) + 10)
    out[i] = table[k] + eased * (table[k + 1] - table[k])

- func: stretch(Tensor x, int length, float scale) -> Tensor
  dtypes: [float32]
  shape: (x.shape[0], length)
  indexed: out[i] = x[i[0], int(abs(float(i[1]) * scale - 3))] + i[0]

- func: step_where(Tensor x, Tensor wanted) -> Tensor
  dtypes: [float16]
  types: {wanted: bool}
  shape: wanted.shape
  indexed: out[i] = x[i[0] + 1] - x[i[0]] if wanted[i] else 0

- func: split_by_sign(Tensor x) -> (Tensor above, Tensor below)
  dtypes: [int32]
  shape: (x.shape[0], x.shape[1] + 1)
  fill: 7
  over: x.shape
  indexed: |
    if x[i] > 0:
        above[i[0], i[1] + 1] = x[i]
    elif x[i] < -2:
        below[i[0], i[1]] += x[i]

- func: decay(Tensor x) -> Tensor
  dtypes: [float64]
  shape: x.shape[1:]
  indexed: |
    state = 0.0
    for t in range(x.shape[0]):
        state = sqrt(1 + state * state) * 0.999 + x[t, i[0]]
    out[i] = state

- func: paste(Tensor(a!) canvas, Tensor patch, Tensor rows, int left) -> ()
  dtypes: [float32]
  types: {rows: index}
  over: patch.shape
  indexed: canvas[rows[i[0]], i[1] + left] = patch[i]

- func: smear(Tensor x) -> Tensor
  dtypes: [float32]
  shape: (x.shape[0], x.shape[1] + 2)
  over: x.shape
  indexed: |
    for k in range(3):
        out[i[0], i[1] + k] += x[i]

- func: odd_columns(Tensor x, int down) -> Tensor
  dtypes: [float32]
  shape: x.shape
  indexed: out[i] = x[i[0] + down, i[1]] if i[1] & 1 else 0

- func: held_at_diagonal(Tensor x) -> Tensor
  dtypes: [float32]
  shape: x.shape
  indexed: out[i] = x[i[0], max(i[0], i[1])]

- func: sum_by_overflow(Tensor x) -> Tensor
  dtypes: [float32]
  shape: (1,)
  over: x.shape
  indexed: out[i[0] * 8192 * 8192 * 8192 * 8192 * 8192] += x[i]
