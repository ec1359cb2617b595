# Ops from public projects, each written from its definition as a user of PyTorch would type it.

- func: causal_conv1d(Tensor x, Tensor weight, Tensor? bias=None, str? activation=None) -> Tensor
  doc: Mamba's depthwise convolution, in which no step sees a later one.
  dtypes: float32
  require:
    - weight.dim() == 2 and weight.size(0) == x.size(1)
    - activation in [None, "silu"]
  shape: x.size()
  samples:
    x: shape(batch, channels, steps)
    weight: shape(channels, 3)
    bias: [None, shape(channels)]
  indexed: |
    b, c, t = i
    first = t + 1 - weight.size(1)
    y = sum(weight[c, k] * x[b, c, first + k] for k in range(weight.size(1)) if first + k >= 0)
    if bias is not None:
        y += bias[c]
    out[b, c, t] = F.silu(y) if activation == "silu" else y

- func: sigmoid_focal_loss(Tensor input, Tensor target, float gamma=2.0, float alpha=0.25) -> Tensor
  doc: RetinaNet's loss for each class. A target that names no class is the background.
  dtypes: float32
  types: {target: long}
  per_row: target
  rowwise: |
    hit = i == target
    margin = torch.where(hit, input, -input)
    balance = alpha if hit else 1 - alpha
    return -balance * (-margin).sigmoid().pow(gamma) * F.logsigmoid(margin)

- func: deformable_attention(Tensor value, Tensor shapes, Tensor starts, Tensor locations, Tensor weights) -> Tensor
  doc: Deformable DETR's weighted sum of bilinear samples, from several levels of an image.
  dtypes: float32
  types: {shapes: index, starts: index}
  shape: (len(value), locations.size(1), value.size(2), value.size(3))
  samples:
    value: shape(batch, 9, heads, channels)
    shapes: shape(2, 2), whole(1, 2)
    starts: shape(2), whole(0, 5)
    locations: shape(batch, queries, heads, 2, 2, 2), uniform(0, 1)
    weights: shape(batch, queries, heads, 2, 2)
  indexed: |
    n, query, head, channel = i
    total = 0
    for level in range(len(shapes)):
        height, width = shapes[level]
        for point in range(weights.size(-1)):
            x, y = locations[n, query, head, level, point]
            x, y = x * width - 0.5, y * height - 0.5
            left, top = math.floor(x), math.floor(y)
            for row, down in zip([top, top + 1], [top + 1 - y, y - top]):
                for column, across in zip([left, left + 1], [left + 1 - x, x - left]):
                    if 0 <= row < height and 0 <= column < width:
                        share = weights[n, query, head, level, point] * down * across
                        total += share * value[n, starts[level] + row * width + column, head, channel]
    out[i] = total
