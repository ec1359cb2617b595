// The sample's hand-written kernel: the elements in the opposite order.
namespace {

template <class T>
void reversed(opsmith::Context& context, opsmith::Tensor<const T> self, opsmith::Tensor<T> out) {
  context.parallel_for(self.numel(), 1000, [&](int64_t begin, int64_t end) {
    for (int64_t place = begin; place < end; ++place) out[place] = self[self.numel() - 1 - place];
  });
}

}  // namespace
