// One call of an op: from its arguments to checked, allocated work for a back end.
#pragma once

#include <opsmith/abi.h>

#include <string>

#include "core/backend.h"
#include "core/dtypes.h"
#include "core/host.h"

namespace opsmith::core {

inline std::string argument_name(const std::string& name) { return "argument '" + name + "'"; }

// A number given for a tensor.
struct Number {
  // A bool, an int or a float. An integer beyond 64 bits is held as a float.
  opsmith_argument value;
  // What it promotes as. A weak number counts only for the category of this.
  opsmith_dtype dtype;
  bool weak;
};

// The host sets every argument, then calls resolve_dtypes() and run(). Both throw Error, with a
// message that leaves out the op's name. A call is large but lives on the stack, and nothing in
// it is initialised before it is needed, since small calls are over in tens of nanoseconds.
class Call {
 public:
  explicit Call(const opsmith_op& op) : op_(op) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  const opsmith_op& op() const { return op_; }

  // For every argument but a tensor that is present.
  opsmith_argument& argument(int parameter) { return arguments_[parameter]; }
  const opsmith_argument& argument(int parameter) const { return arguments_[parameter]; }

  // Returns the view for the host to fill in.
  opsmith_view& set_array(int parameter) {
    Tensor& tensor = tensors_[parameter];
    tensor.origin = Origin::kArray;
    arguments_[parameter].tag = OPSMITH_IS_TENSOR;
    arguments_[parameter].pointer = &tensor.view;
    return tensor.view;
  }

  void set_number(int parameter, const Number& number);

  // Null where the argument is no array.
  const opsmith_view* array_view(int parameter) const {
    const Tensor& tensor = tensors_[parameter];
    return has_tensor(parameter) && tensor.origin != Origin::kNumber ? &tensor.view : nullptr;
  }

  // Says that an array repeats one element, which is in host memory wherever the call runs.
  void keep_on_host(int parameter) { tensors_[parameter].origin = Origin::kHostArray; }

  // Returns the view for the host to fill in. Either every new result has one, or none does.
  opsmith_view& set_out(int result) {
    has_out_ = true;
    return outs_[result];
  }

  bool has_out() const { return has_out_; }

  // The parameter whose tensor has this very view.
  int parameter_of(const opsmith_view& view) const {
    int parameter = 0;
    while (&tensors_[parameter].view != &view) ++parameter;
    return parameter;
  }

  // A composed op needs one. It makes the op's results, and any out= gets copies of them.
  void set_composer(Composer& composer) { composer_ = &composer; }

  // Throws a type error if the op does not take these dtypes, which lets another overload try.
  void resolve_dtypes(Host& host);

  // What a `dtype_source` stands for, once the dtypes are resolved.
  opsmith_dtype dtype_from(int source) const {
    if (source >= 0) return static_cast<opsmith_dtype>(source);
    return source == OPSMITH_ANY_INTEGER ? OPSMITH_INT64 : variables_[-1 - source];
  }

  // Whether the result is a gradient that is not computed, once the arguments are set. The host is
  // not asked to allocate it, and need not give it an out=.
  bool is_absent(int result) const;

  void run(Host& host, Backend& backend);

 private:
  enum class Origin { kArray, kHostArray, kNumber };

  struct Tensor {
    Origin origin;
    Number number;
    opsmith_view view;
  };

  bool has_tensor(int parameter) const { return arguments_[parameter].tag == OPSMITH_IS_TENSOR; }
  bool is_per_row(int result) const { return per_row_results_ >> result & 1; }
  bool keeps_row_dims(int result) const { return keeping_results_ >> result & 1; }
  bool keeps_row_dims(const opsmith_operand& operand) const {
    return operand.follows_keepdim && plan_.keepdim;
  }
  // The operand's argument or result, or the view that the rules made of it.
  const opsmith_view& given_view(int operand) const {
    const opsmith_operand& declared = op_.operands[operand];
    if (declared.role == OPSMITH_INPUT) return tensors_[declared.source].view;
    return declared.role == OPSMITH_OUTPUT ? results_[declared.source] : views_[operand];
  }

  void choose_variant() {
    const DtypeSet first = op_.variables[0].dtypes, second = op_.variables[1].dtypes;
    work_.variant = first ? rank_in(first, variables_[0]) : 0;
    if (!second) return;
    work_.variant *= rank_in(second, OPSMITH_DTYPE_COUNT);
    work_.variant += rank_in(second, variables_[1]);
  }

  // call.cpp
  void start_results();
  void gather_inputs();
  bool keeps_digits(const Operand& operand) const;
  bool needs_memory(const opsmith_operand& operand) const;
  void place_on_device(int operand);
  void prepare_results();
  void allocate_result(int result);
  void allocate_temporary(opsmith_view& view);
  void gather_outputs();
  void copy_to_temporary(opsmith_view& copy, const opsmith_view& input, opsmith_dtype dtype);
  void replace_by_copy(int operand, opsmith_dtype dtype);
  bool is_clobbered(int operand) const;
  void copy_overlapping_inputs();
  void relabel_moved_bits();
  opsmith_fault launch();
  bool has_elements_to_write() const;
  void copy_only_input();

  // call_dtypes.cpp
  bool decides(int parameter, int source) const;
  opsmith_dtype promotes_as(int parameter) const;
  opsmith_dtype resolve_variable(int variable, Host& host) const;
  opsmith_dtype dtype_of_mutated(int variable, int parameter) const;
  opsmith_dtype promote_tensors(int source, Host& host) const;
  [[noreturn]] void refuse_variable(int variable, opsmith_dtype dtype) const;
  [[noreturn]] void refuse_float8(int source) const;
  void check_fixed_dtype(int parameter) const;
  void check_mutated_dtype(int parameter) const;
  void check_scalar(int parameter) const;
  Element host_element(int parameter, opsmith_dtype declared, opsmith_dtype held) const;
  void make_immediate(int operand);
  static Element fill_element(const opsmith_argument& number, opsmith_dtype dtype);

  // call_rules.cpp
  template <class Rules>
  void with_plan(Rules&& rules);
  void apply_rules(opsmith_status (*rules)(opsmith_plan*));
  Range range_of(const opsmith_view& integers) const;
  void run_composed();
  void copy_overlapping_arguments();

  // call_shapes.cpp
  std::string name_of(int parameter) const;
  std::string written_name(int result) const;
  [[noreturn]] void refuse_broadcast() const;
  void check_domain() const;
  void check_indexed_shape(int operand) const;
  void check_output_shape(int operand) const;
  void check_out(int result, const opsmith_view& expected) const;
  void adopt_out(int result);
  void check_written_arrays() const;

  // call_rows.cpp
  void plan_rows();
  void shape_as_rows(opsmith_view& view, bool keepdim) const;
  int64_t lay_out_rows(opsmith_view& view) const;
  void add_row_dims(int operand);
  int64_t count_positions(int operand) const;

  // call_fills.cpp
  void plan_fill(int result);
  void fill_results();
  bool kernel_fills(int result) const;

  // call_gradients.cpp
  void prepare_gradient(int result);
  void redirect_gradient(int result, opsmith_dtype dtype);
  bool operands_overlap(int result) const;
  int64_t count_terms(int result, bool overlaps) const;
  Use plan_gradient(int result);
  void plan_gradients();

  // call_widening.cpp
  bool widen_variable();
  void widen_results();
  void round_results();

  // call_dispatch.cpp
  void run_dispatch();
  const opsmith_view* plain_input(int operand);
  const opsmith_view* plain_output(int operand);
  void* allocate_workspace(int64_t bytes);
  void deliver(int result, const opsmith_view& written, int64_t length);

  const opsmith_op& op_;
  bool has_out_ = false;
  bool mutates_ = false;
  bool has_fills_ = false;
  bool has_gradients_ = false;
  // Each has a bit for each result.
  uint16_t per_row_results_ = 0;
  uint16_t keeping_results_ = 0;
  uint16_t redirected_ = 0;  // It is computed in a wider temporary.
  Host* host_;
  Backend* backend_;
  Composer* composer_;
  opsmith_dtype variables_[2];
  Work work_;
  int input_count_;
  const opsmith_view* inputs_[OPSMITH_MAX_OPERANDS];  // The arrays that set the domain.
  Element immediates_[OPSMITH_MAX_OPERANDS];
  Element fill_elements_[OPSMITH_MAX_RESULTS];
  opsmith_argument fills_[OPSMITH_MAX_RESULTS];
  opsmith_argument arguments_[OPSMITH_MAX_PARAMETERS];
  opsmith_plan plan_;
  opsmith_view domain_;
  Tensor tensors_[OPSMITH_MAX_PARAMETERS];
  opsmith_view views_[OPSMITH_MAX_OPERANDS];   // For operands that are not an argument as given.
  opsmith_view results_[OPSMITH_MAX_RESULTS];  // What is written: new, given as out=, or mutated.
  opsmith_view outs_[OPSMITH_MAX_RESULTS];
};

}  // namespace opsmith::core
