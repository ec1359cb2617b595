#include "python/xla_call.h"

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "core/call.h"
#include "core/cpu_backend.h"
#include "core/cuda_backend.h"
#include "core/elements.h"
#include "core/error.h"
#include "core/layout.h"
#include "core/system.h"

namespace opsmith::xla {
namespace {

// They are never destroyed, since XLA's threads may outlive the program's statics.
std::mutex& targets_mutex = *new std::mutex;
auto& targets = *new std::map<std::string, Target, std::less<>>;

[[noreturn]] void refuse_call(const std::string& problem) {
  throw core::Error(OPSMITH_RUNTIME_ERROR, "the custom call " + problem);
}

template <class Request>
constexpr Header header_of() {
  return {sizeof(Request), nullptr};
}

template <class Value>
const Value& attribute(const CallFrame& frame, std::string_view name, int kind) {
  const Attributes& all = frame.attributes;
  for (int64_t index = 0; index < all.count; ++index) {
    if (all.kinds[index] == kind &&
        std::string_view(all.names[index]->data, all.names[index]->size) == name) {
      return *static_cast<const Value*>(all.values[index]);
    }
  }
  refuse_call("lacks the attribute '" + std::string(name) + "'");
}

Target find_target(const CallFrame& frame) {
  const Text& text = attribute<Text>(frame, "op", kStringAttribute);
  const std::string_view key(text.data, text.size);
  const std::lock_guard lock(targets_mutex);
  const auto found = targets.find(key);
  if (found == targets.end()) {
    refuse_call("names the op " + std::string(key) + ", which this process has not traced");
  }
  return found->second;
}

void read_buffer(const Buffers& buffers, int64_t index, opsmith_view& view) {
  if (index >= buffers.count) refuse_call("has too few buffers");
  const Buffer& buffer = *buffers.items[index];
  const int* dtype = std::find(std::begin(kDataTypes), std::end(kDataTypes), buffer.dtype);
  if (dtype == std::end(kDataTypes) || buffer.ndim > OPSMITH_MAX_DIMS) {
    refuse_call("has a buffer of a dtype or a rank that no op takes");
  }
  view.data = static_cast<char*>(buffer.data);
  view.dtype = static_cast<opsmith_dtype>(dtype - kDataTypes);
  view.ndim = static_cast<int32_t>(buffer.ndim);
  std::copy_n(buffer.shape, buffer.ndim, view.shape);
  core::lay_out_contiguous(view);
}

opsmith_view view_of(const Buffers& buffers, int64_t index) {
  opsmith_view view;
  read_buffer(buffers, index, view);
  return view;
}

// A call is too large for the stack of a thread that is not ours, and slow to allocate and free.
core::Call* start_call(const opsmith_op& op) {
  thread_local const std::unique_ptr<std::optional<core::Call>> call(new std::optional<core::Call>);
  return &call->emplace(op);
}

// Reads the `arguments` attribute.
class Words {
 public:
  explicit Words(const Array& array)
      : next_(static_cast<const int64_t*>(array.data)), end_(next_ + array.count) {
    if (array.dtype != kDataTypes[OPSMITH_INT64]) refuse_call("has arguments of the wrong type");
  }

  const int64_t* take(int64_t count) {
    if (count < 0 || count > end_ - next_) refuse_call("has too few arguments");
    return std::exchange(next_, next_ + count);
  }

  int64_t next() { return *take(1); }

 private:
  const int64_t *next_, *end_;
};

// XLA's threads flush subnormals to zero, and a pool that one of them starts would inherit that.
#ifdef __x86_64__
// The whole environment has the x87's state too, which no kernel uses, and takes 0.2 us to swap.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() { _mm_setcsr(_MM_MASK_MASK); }
  ~DefaultFloatingPoint() { _mm_setcsr(former_); }

 private:
  const unsigned former_ = _mm_getcsr();
};
#else
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&former_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatingPoint() { std::fesetenv(&former_); }

 private:
  std::fenv_t former_;
};
#endif

// Results go straight into XLA's buffers. One that JAX narrows, or that may shrink, is staged.
class XlaCall : private core::Host {
 public:
  XlaCall(const CallFrame& frame, const opsmith_op& op)
      : frame_(frame), op_(op), call_(start_call(op)) {
    Words words(attribute<Array>(frame, "arguments", kArrayAttribute));
    default_float_ = words.next() ? OPSMITH_FLOAT64 : OPSMITH_FLOAT32;
    is_deterministic_ = words.next();
    opsmith_view* arrays[OPSMITH_MAX_PARAMETERS];
    int count = 0;
    for (int index = 0; index < op.parameter_count; ++index) {
      if (!read_argument(index, words)) continue;
      opsmith_view& view = *(arrays[count] = &call_->set_array(index));
      read_buffer(frame.arguments, count++, view);
      // JAX promotes as PyTorch does, but that a zero-dim array counts like any other.
      view.ndim = 1;
    }
    call_->resolve_dtypes(*this);
    for (int index = 0; index < count; ++index) {
      arrays[index]->ndim = static_cast<int32_t>(frame.arguments.items[index]->ndim);
    }
    for (int result = 0; result < op.result_count; ++result) {
      if (!call_->is_absent(result)) buffers_[result] = buffer_count_++;
    }
  }

  void run(core::Backend& backend) {
    for (int result = 0; result < op_.result_count; ++result) {
      if (op_.results[result].mutates >= 0) mutate_in_result(result, backend);
    }
    call_->run(*this, backend);
    for (const auto& [result, staged] : staged_) {
      opsmith_view target = view_of(frame_.results, buffers_[result]);
      core::copy_shape(target, staged);
      backend.copy(target, staged);
      if (!op_.results[result].shrinks || staged.ndim == 0) continue;
      const opsmith_argument length{OPSMITH_IS_INT, staged.shape[0], 0, nullptr};
      const opsmith_view place = view_of(frame_.results, buffer_count_++);
      backend.fill(place, core::to_element(length, place.dtype));
    }
  }

 protected:
  ~XlaCall() = default;

  // Memory that lasts until the call ends.
  virtual char* take_memory(size_t bytes) = 0;
  // Returns whether the memory now holds zeros.
  virtual bool prepare(char*, const core::Allocation&) { return false; }

  const CallFrame& frame_;
  bool is_deterministic_;

 private:
  // Returns whether it is an array, which the next buffer holds.
  bool read_argument(int index, Words& words) {
    opsmith_argument value{static_cast<opsmith_tag>(words.next()), words.next(), 0, nullptr};
    std::memcpy(&value.real, words.take(1), sizeof value.real);
    if (value.tag == OPSMITH_IS_TENSOR) return true;
    if (value.tag == OPSMITH_IS_INTS || value.tag == OPSMITH_IS_STRING) {
      value.pointer = words.take(value.integer);
    }
    if (op_.parameters[index].type != OPSMITH_TENSOR_PARAMETER || value.tag == OPSMITH_IS_NONE) {
      call_->argument(index) = value;
    } else {
      call_->set_number(index, {value, core::stored_dtype(value), true});
    }
    return false;
  }

  // XLA gives such a result the argument's own buffer, unless it runs without its optimisations.
  void mutate_in_result(int result, core::Backend& backend) {
    opsmith_view& argument = call_->set_array(op_.results[result].mutates);
    const opsmith_view target = view_of(frame_.results, buffers_[result]);
    if (!core::same_layout(target, argument)) refuse_call("has a result of the wrong shape");
    if (target.data != argument.data) backend.copy(target, argument);
    argument.data = target.data;
  }

  core::Promotion promotion() const override { return core::Promotion::kPyTorch; }
  opsmith_dtype default_float() override { return default_float_; }

  bool allocate(opsmith_view& view, const core::Allocation& allocation) override {
    if (allocation.result == core::Allocation::kTemporary) {
      return prepare(view.data = take_memory(allocation.bytes), allocation);
    }
    opsmith_view buffer = view_of(frame_.results, buffers_[allocation.result]);
    const bool shrinks = op_.results[allocation.result].shrinks && buffer.ndim > 0;
    if (shrinks && view.ndim > 0) buffer.shape[0] = std::min(buffer.shape[0], view.shape[0]);
    if (!core::same_shape(buffer, view)) refuse_call("has a result of the wrong shape");
    // JAX's arrays are all in C order.
    core::Allocation plain = allocation;
    plain.bytes = core::lay_out_contiguous(view);
    view.data = buffer.data;
    if (shrinks || buffer.dtype != view.dtype) {
      view.data = take_memory(plain.bytes);
      staged_[allocation.result] = view;
    }
    return prepare(view.data, plain);
  }

  const opsmith_op& op_;
  core::Call* const call_;
  opsmith_dtype default_float_;
  int buffers_[OPSMITH_MAX_RESULTS];
  int buffer_count_ = 0;
  std::map<int, opsmith_view> staged_;
};

class CpuCall final : public XlaCall {
 public:
  CpuCall(const CallFrame& frame, const Target& target) : XlaCall(frame, *target.op) {}

  void run() {
    const DefaultFloatingPoint environment;
    core::CpuBackend backend;
    XlaCall::run(backend);
  }

 private:
  char* take_memory(size_t bytes) override { return memory_.emplace_back(new char[bytes]).get(); }

  bool prepare(char* data, const core::Allocation& allocation) override {
    const auto bytes = static_cast<size_t>(allocation.bytes);
    const bool zeroed = allocation.zeros && bytes >= core::kAlwaysMappedBytes &&
                        core::zero_by_discarding(data, bytes);
    core::prefer_huge_pages(data, bytes);
    return zeroed;
  }

  std::vector<std::unique_ptr<char[]>> memory_;
};

class CudaCall final : public XlaCall, private core::CudaHost {
 public:
  CudaCall(const CallFrame& frame, const Target& target)
      : XlaCall(frame, *target.op), target_(target) {
    if (!target.services) refuse_call("was not lowered for CUDA in this process");
  }

  // XLA reuses the memory only for later work on the same stream.
  ~CudaCall() {
    for (OldMemory& memory : memory_) succeeded(frame_.api->free(&memory));
  }

  void run() {
    const DefaultFloatingPoint environment;
    core::CudaBackend backend(*this, ask(frame_.api->get_device), ask(frame_.api->get_stream),
                              /*defers=*/false);
    XlaCall::run(backend);
    backend.finish();
  }

 private:
  static constexpr size_t kAlignment = 256;

  bool succeeded(Error* error) const {
    OldError old{header_of<OldError>(), error};
    if (error) frame_.api->destroy_error(&old);
    return !error;
  }

  template <class Answer>
  Answer ask(Error* (*function)(Question<Answer>*)) const {
    Question<Answer> question{header_of<Question<Answer>>(), frame_.context, {}};
    if (!succeeded(function(&question))) refuse_call("was given no GPU stream");
    return question.answer;
  }

  char* take_memory(size_t bytes) override {
    if (bytes == 0) return nullptr;
    NewMemory request{header_of<NewMemory>(), frame_.context, bytes, kAlignment, nullptr};
    if (!succeeded(frame_.api->allocate(&request))) {
      throw core::Error(OPSMITH_MEMORY_ERROR,
                        "XLA has no room for " + std::to_string(bytes) + " bytes of scratch");
    }
    memory_.push_back({header_of<OldMemory>(), frame_.context, bytes, request.data});
    return static_cast<char*>(request.data);
  }

  const opsmith_cuda_services& services() override { return *target_.services; }
  const opsmith_cuda_op& kernels_of(const opsmith_op&) override {
    if (!target_.kernels) refuse_call("has no kernel for CUDA");
    return *target_.kernels;
  }
  bool is_deterministic() override { return is_deterministic_; }
  void while_waiting(const std::function<void()>& wait) override { wait(); }

  const Target target_;
  std::vector<OldMemory> memory_;
};

// The message starts with the name of the error that an eager call raises.
Error* new_error(const CallFrame& frame, const opsmith_op* op, opsmith_status status,
                 const char* text) {
  static constexpr const char* kNames[] = {"",
                                           "TypeError",
                                           "ValueError",
                                           "IndexError",
                                           "ZeroDivisionError",
                                           "MemoryError",
                                           "RuntimeError"};
  const std::string message =
      std::string(kNames[status]) + ": " + (op ? std::string(op->name) + "(): " : "") + text;
  const int code = status == OPSMITH_MEMORY_ERROR    ? kResourceExhausted
                   : status == OPSMITH_RUNTIME_ERROR ? kInternal
                                                     : kInvalidArgument;
  NewError request{header_of<NewError>(), message.c_str(), code};
  return frame.api->create_error(&request);
}

template <class DeviceCall>
Error* handle(const CallFrame& frame) {
  // On registration, XLA asks which version of the interface the handler speaks.
  if (Extension* first = frame.header.extensions; first && first->type == kMetadataExtension) {
    Metadata& metadata = *reinterpret_cast<MetadataExtension*>(first)->metadata;
    metadata.version = {header_of<Version>(), kMajorVersion, kMinorVersion};
    metadata.traits = 0;
    return nullptr;
  }
  Target target;
  try {
    if (frame.stage != kExecuteStage) return nullptr;
    target = find_target(frame);
    DeviceCall(frame, target).run();
    return nullptr;
  } catch (const core::Error& error) {
    return new_error(frame, target.op, error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return new_error(frame, target.op, OPSMITH_MEMORY_ERROR, "out of memory");
  } catch (const std::exception& error) {
    return new_error(frame, target.op, OPSMITH_RUNTIME_ERROR, error.what());
  }
}

}  // namespace

void add_target(const std::string& key, const Target& target) {
  const std::lock_guard lock(targets_mutex);
  const auto [place, is_new] = targets.emplace(key, target);
  if (!is_new && target.services) place->second = target;
}

Error* run_on_cpu(CallFrame* frame) { return handle<CpuCall>(*frame); }
Error* run_on_cuda(CallFrame* frame) { return handle<CudaCall>(*frame); }

}  // namespace opsmith::xla
