// One call from C or C++. It binds values to an op's parameters, and is the call's host.
#pragma once

#include <forward_list>
#include <memory>
#include <string>
#include <vector>

#include "core/call.h"
#include "cpp/opsmith/call.h"

namespace opsmith::cpp {

// Empty for memory that is the caller's.
using Memory = std::shared_ptr<void>;

struct Result {
  opsmith_view view;
  Memory memory;
  int argument = -1;  // As in opsmith_returned.
};

// As opsmith_call. It throws core::Error, with a message that names the op.
std::vector<Result> call(const opsmith_library* library, const std::string& name,
                         const std::vector<opsmith_value>& values);

class Invocation final : core::Host, core::Composer {
 public:
  Invocation(const opsmith_library& library, const opsmith_op& op,
             const std::vector<opsmith_value>& values);

  // Throws a type error if another overload should be tried.
  void bind();
  std::vector<Result> run();

 private:
  // binding.cpp
  int parameter_named(const char* name) const;
  void bind_out(const std::vector<int>& outs);
  bool bind_value(int parameter, const opsmith_value& given);
  bool bind_tensor(int parameter, const opsmith_value& given);
  bool bind_ints(int parameter, const opsmith_argument& given);

  // invocation.cpp
  core::Promotion promotion() const override { return core::Promotion::kPyTorch; }
  opsmith_dtype default_float() override { return OPSMITH_FLOAT32; }
  bool allocate(opsmith_view& view, const core::Allocation& allocation) override;
  void call(bool built_in, const char* name, const char* overload, const opsmith_keyword* keywords,
            int count, const opsmith_view** results) override;
  void set_result(int result, const opsmith_view& tensor) override;
  opsmith_value passed_on(const opsmith_keyword& keyword) const;
  const Result* made_by_a_call(const void* view) const;

  const opsmith_library& library_;
  const opsmith_op& op_;
  const std::vector<opsmith_value>& values_;
  core::Call call_;
  std::vector<int> given_;            // By parameter: which of the values it is, or -1.
  std::vector<opsmith_value> bound_;  // By parameter, as a composed op passes it on.
  std::vector<Result> results_;
  std::forward_list<Result> held_;  // Temporaries, and what a composed op's calls gave.
  std::forward_list<std::vector<int64_t>> repeated_ints_;
};

}  // namespace opsmith::cpp
