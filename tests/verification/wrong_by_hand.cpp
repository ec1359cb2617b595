// A running total that stops adding after 17 elements.
namespace {

void wrong_by_hand(opsmith::Context&, opsmith::Tensor<const float> self,
                   opsmith::Tensor<float> out) {
  double total = 0;
  for (int64_t k = 0; k < self.size(0); ++k) out[k] = float(total += k < 17 ? self[k] : 0.0f);
}

}  // namespace
