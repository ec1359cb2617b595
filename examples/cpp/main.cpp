// Calls generated ops with no Python at run time.
#include <cstdio>
#include <vector>

#include "layers.h"

static void print(const char* label, const opsmith::Array& array) {
  std::printf("%s:", label);
  for (float element : array.to_vector<float>()) std::printf(" %.3f", element);
  std::printf("\n");
}

int main() {
  const std::vector<float> gates = {1, 2, 3, -1, -2, -3}, ups = {2, 2, 2};
  const opsmith::Array gate(gates.data(), {2, 3}), up(ups.data(), {3});

  const opsmith::Array y = layers::swiglu(gate, up, opsmith::arg("beta", 1.7));
  print("swiglu", y);

  const auto [least, greatest] = layers::bounds(y);
  print("least", least);
  print("greatest", greatest);

  try {
    layers::swiglu(gate, least);
  } catch (const opsmith::Error& error) {
    std::printf("%s\n", error.what());
  }
}
