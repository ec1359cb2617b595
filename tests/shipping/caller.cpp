// Prints each expectation of the C++ header that fails.
#include <cstdio>
#include <string>
#include <vector>

#include "first.h"
#include "second.h"

using opsmith::arg;
using opsmith::Array;
using opsmith::Shape;
using Floats = std::vector<float>;

#define EXPECT(...) \
  if (!(__VA_ARGS__)) std::printf("line %d\n", __LINE__)

template <class Call>
static bool throws(opsmith_status status, const std::string& text, Call call) {
  try {
    call();
  } catch (const opsmith::Error& error) {
    return error.status() == status && std::string(error.what()).find(text) != std::string::npos;
  }
  return false;
}

static Floats floats(const Array& array) { return array.to_vector<float>(); }

int main() {
  Floats memory = {1, 2, 3, 4, 5, 6}, spare(6);
  const Array x(memory.data(), {2, 3}), out(spare.data(), {2, 3});
  const Array transposed(memory.data(), {3, 2}, {1, 3}), frozen(&std::as_const(memory)[0], {2, 3});

  EXPECT(floats(first::scale(transposed)) == Floats{2, 8, 4, 10, 6, 12});
  EXPECT(first::scale(transposed).strides() == Shape{1, 3});
  EXPECT(floats(first::scale(3, 2, arg("shift", 0.5))) == Floats{6.5});
  EXPECT(floats(first::scale(1.0, "negative")) == Floats{-1});
  EXPECT(first::scale(x, arg("shift", std::nullopt), arg("out", out)).data<float>() == &spare[0]);
  EXPECT(spare == Floats{2, 4, 6, 8, 10, 12});
  EXPECT(first::new_(2, arg("dtype", OPSMITH_INT8)).to_vector<int8_t>().size() == 4);
  EXPECT(first::new_(Shape{0, 3}).shape() == Shape{0, 3});

  EXPECT(first::bump_(out, out).data<float>() == spare.data() && spare[5] == 24);
  const auto [total, bumped] = first::composed(out, out);
  EXPECT(floats(total) == Floats{84} && floats(bumped)[0] == 8 && spare[0] == 8);
  EXPECT(floats(opsmith::built_in("sum")(x, Shape{0})) == Floats{5, 7, 9});
  const int64_t labels[] = {0, 7};
  EXPECT(throws(OPSMITH_INDEX_ERROR,
                "one_hot(): ", [&] { opsmith::built_in("one_hot")(Array(labels, {2}), 3); }));

  const auto refuses = [](const char* text, auto call) {
    return throws(OPSMITH_TYPE_ERROR, text, call);
  };
  EXPECT(refuses("bump_(): argument 'self' must be an array that can be written",
                 [&] { first::bump_(frozen, x); }));
  EXPECT(refuses("'out' must be an array", [&] { first::scale(x, arg("out", frozen)); }));
  EXPECT(refuses("no overload takes these", [&] { first::scale(x, true); }));
  EXPECT(refuses("'other' is missing", [&] { first::bump_(out); }));
  EXPECT(refuses("'self' is given twice", [&] { first::bump_(out, arg("self", out)); }));
  EXPECT(refuses("'typo' is not one", [&] { first::bump_(out, x, arg("typo", 1)); }));
  EXPECT(refuses("at most 1 positional", [&] { first::new_(2, OPSMITH_INT8); }));
  EXPECT(refuses("another dtype", [&] { x.data<double>(); }));
  EXPECT(throws(OPSMITH_VALUE_ERROR, "bump_(): ", [&] { first::bump_(out, transposed); }));
  EXPECT(throws(OPSMITH_VALUE_ERROR, "no such op", [] { opsmith::built_in("absent")(); }));
  EXPECT(throws(OPSMITH_VALUE_ERROR, "negative", [&] { Array(memory.data(), {-1}); }));
  EXPECT(throws(OPSMITH_VALUE_ERROR, "positive", [] { opsmith::set_num_threads(0); }));

  std::printf("%d %g\n", second::answer().data<int32_t>()[0], floats(second::scale(1.0))[0]);
}
