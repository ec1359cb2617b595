- func: worst_error(Tensor actual, Tensor wide, Tensor? scale=None) -> Tensor
  doc: The largest of `ulps_from_wide` along a row of float32 results, in one pass.
  dtypes: float64
  types: {actual: float32}
  rowwise: |
    beyond = 2.0**128
    found = greater(-beyond, lesser(beyond, float64(actual)))
    wanted = greater(-beyond, lesser(beyond, wide))
    size = abs(wanted) if scale is None else greater(scale, abs(wanted))
    binade = to_bits(lesser(greater(size, 2.0**-126), 2.0**127)) & (0x7FF << 52)
    error = abs(found - wanted) * from_bits(((2 * 1023 + 23) << 52) - binade)
    return max(0.0 if isnan(found) and isnan(wanted) else lesser(error, inf))
