- func: huber(Tensor self, Tensor target, float delta=1.0) -> Tensor
  dtypes: floating
  pointwise: |
    d = abs(self - target)
    if d < delta:
        return 0.5 * d * d
    return delta * (d - 0.5 * delta)
