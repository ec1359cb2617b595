# One op of each kind. On small whole numbers, their results and gradients are exact.
- func: product(Tensor a, Tensor b) -> Tensor
  dtypes: float32
  pointwise: a * b

- func: dot(Tensor a, Tensor b, int[1]? dim=None) -> Tensor
  dtypes: float32
  dims: dim
  rowwise: sum(a * b)

- func: pick(Tensor table, Tensor rows) -> Tensor
  dtypes: float32
  types: {rows: index}
  shape: (rows.shape[0], table.shape[1])
  indexed: out[i] = table[rows[i[0]], *i[1:]]

- func: twos(int[] size) -> Tensor
  dtypes: float32
  shape: size
  fill: 2

- func: twice_picked(Tensor table, Tensor rows) -> Tensor
  compose: |
    picked = pick(table, rows)
    return product(picked, twos(picked.shape))

- func: nested(Tensor table, Tensor rows) -> Tensor
  compose: twice_picked(table, rows)
