namespace {

void square(opsmith::Context&, opsmith::Tensor<const double> self, opsmith::Tensor<double> out) {
  for (int64_t row = 0; row < self.size(0); ++row) {
    for (int64_t column = 0; column < self.size(1); ++column) {
      out(row, column) = self(row, column) * self(row, column);
    }
  }
}

}  // namespace
