- func: whole_or_not(Tensor x, Tensor y) -> Tensor
  <<: &double {dtypes: float64}
  types: {y: [int32, float64]}
  pointwise: x * (y // 2) + x * y

- func: rows_of_two_results(Tensor x, Tensor? w, Tensor p) -> (Tensor, Tensor)
  <<: *double
  per_row: p
  rowwise: |
    last = row_length() - 1
    y = x[last - i] * p
    if w is not None:
        y = y * w[(i * 2) % row_length()]
    return y, sum(x[i ^ (1 if (i ^ 1) <= last else 0)] * x)

- func: row_loops(Tensor x, Tensor p) -> (Tensor, Tensor)
  <<: *double
  per_row: p
  rowwise: |
    scale, y = mean(x), x
    for k in range(3):
        scale = sin(scale * p)
        y = y * scale + x[k] * 0.1
    root = p
    while abs(root) < 2:
        root = root * 1.5 + 0.1 * p
    return y * root, scale * root

- func: leaves_early(Tensor x, Tensor y) -> Tensor
  <<: *double
  shape: x.shape
  fill: y
  over: x.shape[:1]
  indexed: |
    running = 1.0
    for j in range(x.shape[1]):
        for k in range(2):
            running = running * x[*i, j] + 0.5
            if running > 1.5:
                break
            out[*i, (j + k) % x.shape[1]] = running
        if running < -0.5:
            return
