// The one interface through which calls reach NumPy, PyTorch and CuPy.
#pragma once

#include "python/object.h"

#include <optional>

#include "core/call.h"
#include "core/direct_call.h"

namespace opsmith::python {

struct Device {
  static constexpr int kCpu = -1;
  static constexpr int kCurrentGpu = -2;

  int index;  // A CUDA device's number, or one of the above.

  bool is_cpu() const { return index == kCpu; }
  bool operator==(Device other) const { return index == other.index; }
  bool operator!=(Device other) const { return index != other.index; }
  std::string name() const;
};

enum class Access { kRead, kWrite };

struct Overload;

// The arguments of a vectorcall. Passed by value, they would be loaded wider than they were stored,
// which stalls.
struct Arguments {
  PyObject* const* values;
  Py_ssize_t count;
  PyObject* keywords;
};

// Where an object is at fault, methods throw core::Error with a message that reads on from the
// argument's name, as in "is read-only".
class ArrayLibrary {
 public:
  ArrayLibrary(const char* name, core::Promotion promotion) : name(name), promotion(promotion) {}

  const char* const name;
  const core::Promotion promotion;
  // The library's own array type. It is null until the library is attached.
  PyObject* array_type = nullptr;

  // Attaches to the library if the program has imported it. Nothing else may be called before.
  virtual bool attach() = 0;

  // Where either says no, the whole call is handed over to Python. The first is about the library's
  // state, such as tracing, and is asked once, before anything is read.
  virtual bool serves_now(const Overload&) { return true; }
  virtual bool serves(PyObject* /*array*/) { return true; }
  // Whether a call on this array has to be recorded for a backward pass.
  virtual bool needs_gradient(PyObject* /*array*/) { return false; }

  // The result, if the arguments are this library's and suit the overload's direct call, and else
  // null.
  virtual PyObject* try_direct(const Overload&, const Arguments&) { return nullptr; }

  // Returns the array that `view` shows: empty if that is `array`, or else a copy of an input whose
  // memory could not be read as it is.
  virtual Object read(PyObject* array, Access access, opsmith_view& view, Device& device) = 0;
  // `serves` and then `read`, whose result goes to `copy`.
  virtual bool read_if_served(PyObject* array, Access access, opsmith_view& view, Device& device,
                              Object& copy) {
    if (!serves(array)) return false;
    copy = read(array, access, view, device);
    return true;
  }
  // The same as `read`, for an array that an op has just returned, which needs no checks.
  virtual void read_result(PyObject* array, opsmith_view& view, Device& device) {
    read(array, Access::kRead, view, device);
  }
  virtual Device device_of(PyObject* array) = 0;

  // Each gives nothing for an object that is not the library's own.
  virtual std::optional<opsmith_dtype> parse_dtype(PyObject*) { return {}; }
  virtual std::optional<Device> parse_device(PyObject*) { return {}; }

  virtual opsmith_dtype default_float() { return OPSMITH_FLOAT64; }
  virtual Device default_device() = 0;
  // Names the current GPU, and throws for a device that the library has no arrays on.
  virtual Device resolve(Device device) = 0;
  virtual void* current_stream(Device) { return nullptr; }

  struct Request {
    const core::Allocation& allocation;
    Device device;
    // An input of the call on that device, or null.
    PyObject* model;
    const opsmith_view* model_view;
  };
  // Makes an array with the layout of `view`, whose data it sets. It sets `zeroed` if it is so.
  virtual Object allocate(opsmith_view& view, const Request& request, bool& zeroed) = 0;

  // Tells the library that an `out=` array changes.
  virtual void mark_written(PyObject*) {}

 protected:
  ~ArrayLibrary() = default;
};

extern ArrayLibrary& numpy_library;
extern ArrayLibrary& torch_library;
extern ArrayLibrary& cupy_library;

// The first imported library that passes `test`, or null.
template <class Test>
ArrayLibrary* find_library(Test&& test) {
  ArrayLibrary* const libraries[] = {&numpy_library, &torch_library, &cupy_library};
  for (ArrayLibrary* library : libraries) {
    if (library->array_type && test(*library)) return library;
  }
  for (ArrayLibrary* library : libraries) {
    if (!library->array_type && library->attach() && test(*library)) return library;
  }
  return nullptr;
}

inline ArrayLibrary* library_of(PyObject* array) {
  if (has_type(array, numpy_library.array_type)) return &numpy_library;
  if (has_type(array, torch_library.array_type)) return &torch_library;
  return find_library(
      [=](ArrayLibrary& library) { return is_instance(array, library.array_type); });
}

// NumPy, which this imports if need be.
ArrayLibrary& default_library();

// PyTorch or CuPy if the program has imported just one of them, and else null.
ArrayLibrary* only_gpu_library();

// Offers the call to NumPy's short cut, and then to PyTorch's.
PyObject* try_direct_call(const Overload& overload, const Arguments& given);

// A NumPy scalar as the Python number of the same value, or empty for any other object.
Object unwrap_numpy_scalar(PyObject* object);
opsmith_dtype numpy_scalar_dtype(PyObject* scalar);
// The numpy.dtype, which CuPy uses too.
Object numpy_dtype(opsmith_dtype dtype);

// Such as "cpu", "cuda" or "cuda:1". Throws for any other device.
Device parse_device_name(const std::string& name);

[[noreturn]] void refuse_dtype(const std::string& name);
[[noreturn]] void refuse_subclass(PyObject* array);

}  // namespace opsmith::python
