// Makes the calls in the file "calls" through the C table, and writes the file "answers".
// portability/wire.py has the other side of both.
#include <opsmith/call.h>
#include <opsmith/scalar.h>

#include <cstdio>
#include <cstring>
#include <deque>
#include <string>
#include <vector>

#include "core/system.h"

namespace {

std::FILE *calls, *answers;

int64_t read_number() {
  int64_t number;
  return std::fread(&number, sizeof number, 1, calls) == 1 ? number : 0;
}

std::string read_bytes() {
  std::string bytes(read_number(), 0);
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), calls));
  return bytes;
}

void write_number(int64_t number) { std::fwrite(&number, sizeof number, 1, answers); }

void write_bytes(const std::string& bytes) {
  write_number(bytes.size());
  std::fwrite(bytes.data(), 1, bytes.size(), answers);
}

void append_elements(const opsmith_view& view, const char* data, int dim, std::string& bytes) {
  if (dim == view.ndim) return void(bytes.append(data, opsmith::size_of(view.dtype)));
  for (int64_t index = 0; index < view.shape[dim]; ++index) {
    append_elements(view, data + index * view.strides[dim], dim + 1, bytes);
  }
}

void write_array(const opsmith_view& view) {
  write_number(view.dtype);
  write_bytes({reinterpret_cast<const char*>(view.shape), view.ndim * sizeof(int64_t)});
  std::string elements;
  append_elements(view, view.data, 0, elements);
  write_bytes(elements);
}

// One argument, with all that it points at.
struct Value {
  std::string name = read_bytes(), memory = read_bytes();
  std::vector<int64_t> ints;
  opsmith_view view{};
  opsmith_value value{name.c_str(), {}, false, false};

  Value() {
    opsmith_argument& argument = value.value;
    argument.tag = static_cast<opsmith_tag>(read_number());
    value.is_dtype = read_number();
    value.read_only = read_number();
    argument.integer = read_number();
    const int64_t real = read_number();
    std::memcpy(&argument.real, &real, sizeof real);
    ints.resize(read_number());
    for (int64_t& number : ints) number = read_number();
    argument.pointer =
        argument.tag == OPSMITH_IS_INTS ? static_cast<void*>(ints.data()) : memory.data();
    if (argument.tag != OPSMITH_IS_TENSOR) return;
    view = {memory.data() + ints[0],
            static_cast<opsmith_dtype>(ints[1]),
            int32_t(ints.size() / 2 - 1),
            {},
            {}};
    for (int dim = 0; dim < view.ndim; ++dim) {
      view.shape[dim] = ints[2 + dim];
      view.strides[dim] = ints[2 + view.ndim + dim];
    }
    argument.pointer = &view;
  }
};

// opsmith_call keeps derived ops from programs. This table has them without their underscore.
struct Derived {
  std::deque<opsmith_op> ops;
  std::vector<const opsmith_op*> pointers;
  opsmith_library library;

  explicit Derived(const opsmith_library& whole) {
    for (int index = 0; index < whole.op_count; ++index) {
      opsmith_op& op = ops.emplace_back(*whole.ops[index]);
      if (*op.name == '_') ++op.name;
      pointers.push_back(&op);
    }
    library = {whole.abi_version, whole.op_count, pointers.data()};
  }
};

void replay(const opsmith_library* library, const char* name) {
  const std::deque<Value> held(read_number());
  std::vector<opsmith_value> values;
  for (const Value& each : held) values.push_back(each.value);
  opsmith_outcome outcome;
  const opsmith_status status =
      opsmith_call(library, name, values.data(), static_cast<int32_t>(values.size()), &outcome);
  write_bytes(status == OPSMITH_OK ? "" : outcome.message);
  for (int index = 0; index < outcome.count; ++index) {
    const opsmith_returned& result = outcome.results[index];
    if (result.view.data && result.argument < 0) write_array(result.view);
    opsmith_release(result.memory);
  }
  for (const Value& each : held) {
    if (status == OPSMITH_OK && !each.value.read_only) write_array(each.view);
  }
  write_number(-1);
}

}  // namespace

int main(int, char** arguments) {
  const std::string built_ins = opsmith::core::own_folder() + arguments[1];
  void* entry_point = opsmith::core::load_symbol(built_ins, "opsmith_get_library");
  const Derived derived(*reinterpret_cast<decltype(&opsmith_get_library)>(entry_point)());
  calls = std::fopen("calls", "rb");
  answers = std::fopen("answers", "wb");
  for (std::string name; !(name = read_bytes()).empty(); std::fflush(answers)) {
    const bool is_derived = name[0] == '_';
    replay(is_derived ? &derived.library : nullptr, name.c_str() + is_derived);
  }
  return std::fclose(answers);
}
