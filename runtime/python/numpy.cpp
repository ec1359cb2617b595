// NumPy arrays, through its C API.
#include "python/arrays.h"

#include "core/error.h"
#include "core/system.h"
#include "python/direct.h"
#include "python/numpy_api.h"
#include "python/numpy_memory.h"

namespace opsmith::python {
namespace {

using core::Error;

static_assert(sizeof(npy_intp) == sizeof(int64_t));
static_assert(NPY_MAXDIMS <= OPSMITH_MAX_DIMS);

// Below this size, aligning a result takes longer than it saves.
constexpr int64_t kAlignedFrom = 1 << 20;

constexpr core::DtypeSet kFromMlDtypes = core::set_of(OPSMITH_BFLOAT16) | core::kFloat8Dtypes;

PyArrayObject* as_array(PyObject* object) { return reinterpret_cast<PyArrayObject*>(object); }
PyArray_Descr* as_descr(PyObject* object) { return reinterpret_cast<PyArray_Descr*>(object); }
PyObject* as_object(PyArray_Descr* descr) { return reinterpret_cast<PyObject*>(descr); }
const npy_intp* as_sizes(const int64_t* sizes) { return reinterpret_cast<const npy_intp*>(sizes); }
const int64_t* as_int64s(const npy_intp* sizes) { return reinterpret_cast<const int64_t*>(sizes); }

class NumPy final : public ArrayLibrary {
 public:
  NumPy() : ArrayLibrary("NumPy", core::Promotion::kNumPy) {}

  bool attach() override {
    const Object numpy = imported_module("numpy", "memmap");
    if (!numpy) return false;
    if (_import_array() < 0) throw PythonError{};
    memmap_type_ = numpy.attribute("memmap").release();
    for (opsmith_dtype& dtype : by_type_number_) dtype = OPSMITH_DTYPE_COUNT;
    for (int index = 0; index < OPSMITH_DTYPE_COUNT; ++index) {
      const auto dtype = static_cast<opsmith_dtype>(index);
      if (core::set_of(dtype) & kFromMlDtypes) continue;
      descrs_[dtype] = descr_from(Object(PyUnicode_FromString(core::dtype_name(dtype))).get());
      // C has several names for one integer type.
      for (int number = 0; number < NPY_NTYPES_LEGACY; ++number) {
        if (PyArray_EquivTypenums(number, descrs_[dtype]->type_num))
          by_type_number_[number] = dtype;
      }
    }
    array_type = reinterpret_cast<PyObject*>(&PyArray_Type);
    return true;
  }

  // The usual one, but with no virtual call in it.
  bool read_if_served(PyObject* array, Access access, opsmith_view& view, Device& device,
                      Object& copy) override {
    if (!serves(array)) return false;
    copy = read(array, access, view, device);
    return true;
  }

  bool serves(PyObject* array) override {
    return has_type(array, array_type) || has_type(array, memmap_type_);
  }

  Object read(PyObject* object, Access access, opsmith_view& view, Device& device) override {
    if (!serves(object)) refuse_subclass(object);
    PyArrayObject* array = as_array(object);
    view.dtype = dtype_of(PyArray_DESCR(array));
    if (access == Access::kWrite && !PyArray_ISWRITEABLE(array)) {
      throw Error(OPSMITH_VALUE_ERROR, "is read-only");
    }
    Object native;
    if (PyArray_ISBYTESWAPPED(array)) {
      if (access == Access::kWrite) throw Error(OPSMITH_TYPE_ERROR, "must have native byte order");
      native = Object(PyArray_CastToType(array, new_descr(view.dtype), PyArray_ISFORTRAN(array)));
      array = as_array(native.get());
    }
    view.data = PyArray_BYTES(array);
    view.ndim = PyArray_NDIM(array);
    for (int dim = 0; dim < PyArray_NDIM(array); ++dim) {
      view.shape[dim] = PyArray_DIM(array, dim);
      view.strides[dim] = PyArray_STRIDE(array, dim);
    }
    device = {Device::kCpu};
    return native;
  }

  Device device_of(PyObject*) override { return {Device::kCpu}; }
  Device default_device() override { return {Device::kCpu}; }

  Device resolve(Device device) override {
    if (device.is_cpu()) return device;
    throw Error(
        OPSMITH_VALUE_ERROR,
        "is '" + device.name() +
            "', but NumPy has no GPU arrays; import just one of PyTorch and CuPy, or choose "
            "with like= or one of their devices");
  }

  std::optional<opsmith_dtype> parse_dtype(PyObject* object) override {
    if (PyArray_DescrCheck(object)) {
      if (!PyArray_ISNBO(as_descr(object)->byteorder)) refuse_dtype(to_text(object));
      return dtype_of(as_descr(object));
    }
    for (int dtype = OPSMITH_DTYPE_COUNT - 1; dtype >= 0; --dtype) {
      if (descrs_[dtype] && reinterpret_cast<PyObject*>(descrs_[dtype]->typeobj) == object) {
        return static_cast<opsmith_dtype>(dtype);
      }
    }
    if (!PyType_Check(object) ||
        !PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(object), &PyGenericArrType_Type)) {
      return {};
    }
    return dtype_of(as_descr(Object(as_object(descr_from(object))).get()));
  }

  Object allocate(opsmith_view& view, const Request& request, bool& zeroed) override {
    const core::Allocation& allocation = request.allocation;
    const npy_intp *shape = as_sizes(view.shape), *strides = as_sizes(view.strides);
    zeroed = allocation.zeros && allocation.contiguous &&
             allocation.bytes >= int64_t{core::kAlwaysMappedBytes};
    std::optional<AlignedNumPyMemory> aligned;
    if (allocation.bytes >= kAlignedFrom) aligned.emplace();
    Object array;
    if (zeroed) {
      array = Object(PyArray_Zeros(view.ndim, shape, new_descr(view.dtype), 0));
    } else if (allocation.dense) {
      array = new_array(view.dtype, view.ndim, shape, allocation.contiguous ? nullptr : strides);
    } else {
      // An array that owns its data cannot have gaps, so this is a view of one that does.
      npy_intp length = allocation.bytes / size_of(view.dtype);
      Object base = new_array(view.dtype, 1, &length, nullptr);
      array = new_array(view.dtype, view.ndim, shape, strides, PyArray_DATA(as_array(base.get())));
      if (PyArray_SetBaseObject(as_array(array.get()), base.release()) < 0) throw PythonError{};
    }
    view.data = PyArray_BYTES(as_array(array.get()));
    return array;
  }

  PyObject* try_direct(const Overload& overload, const Arguments& given) override {
    return run_directly(*this, overload, given);
  }

  bool peek(PyObject* object, Glance& glance) {
    PyArrayObject* array = as_array(object);
    if (!has_type(object, array_type) || PyArray_ISBYTESWAPPED(array)) return false;
    glance = {PyArray_BYTES(array),
              known_dtype(PyArray_DESCR(array)),
              static_cast<int>(PyArray_ITEMSIZE(array)),
              PyArray_NDIM(array),
              PyArray_IS_C_CONTIGUOUS(array) != 0,
              as_int64s(PyArray_DIMS(array)),
              as_int64s(PyArray_STRIDES(array)),
              1};
    return glance.dtype != OPSMITH_DTYPE_COUNT;
  }

  static bool permits(const Overload&, PyObject* const*, int) { return true; }
  static bool is_writable(PyObject* array) { return PyArray_ISWRITEABLE(as_array(array)); }

  Object make(Glance& glance) {
    Object array =
        new_array(glance.dtype, glance.ndim, as_sizes(glance.shape), as_sizes(glance.strides));
    glance.data = PyArray_BYTES(as_array(array.get()));
    return array;
  }

  opsmith_dtype dtype_of(PyArray_Descr* descr) {
    const opsmith_dtype dtype = known_dtype(descr);
    if (dtype == OPSMITH_DTYPE_COUNT) refuse_dtype(to_text(as_object(descr)));
    return dtype;
  }

  // Gives OPSMITH_DTYPE_COUNT for any type but those of ml_dtypes that are supported.
  opsmith_dtype ml_dtype(PyTypeObject* scalar_type) {
    if (descrs_[OPSMITH_BFLOAT16] || imported_module("ml_dtypes", "bfloat16")) {
      for (int index = 0; index < OPSMITH_DTYPE_COUNT; ++index) {
        const auto dtype = static_cast<opsmith_dtype>(index);
        if ((core::set_of(dtype) & kFromMlDtypes) && descr(dtype)->typeobj == scalar_type)
          return dtype;
      }
    }
    return OPSMITH_DTYPE_COUNT;
  }

  // Returns a new reference, as NumPy's constructors take one over.
  PyArray_Descr* new_descr(opsmith_dtype dtype) { return as_descr(Py_NewRef(descr(dtype))); }

 private:
  // Gives OPSMITH_DTYPE_COUNT for one that is not supported.
  opsmith_dtype known_dtype(PyArray_Descr* descr) {
    const int number = descr->type_num;
    if (number >= 0 && number < NPY_NTYPES_LEGACY) return by_type_number_[number];
    return ml_dtype(descr->typeobj);
  }

  static PyArray_Descr* descr_from(PyObject* object) {
    PyArray_Descr* descr;
    if (!PyArray_DescrConverter(object, &descr)) throw PythonError{};
    return descr;
  }

  PyArray_Descr* descr(opsmith_dtype dtype) {
    if (descrs_[dtype]) return descrs_[dtype];
    PyObject* ml_dtypes = PyImport_ImportModule("ml_dtypes");
    if (!ml_dtypes) {
      throw Error(OPSMITH_TYPE_ERROR, std::string("a ") + core::dtype_name(dtype) +
                                          " array needs ml_dtypes: " + take_error_text());
    }
    return descrs_[dtype] = descr_from(Object(ml_dtypes).attribute(core::dtype_name(dtype)).get());
  }

  Object new_array(opsmith_dtype dtype, int ndim, const npy_intp* shape, const npy_intp* strides,
                   void* data = nullptr) {
    return Object(PyArray_NewFromDescr(&PyArray_Type, new_descr(dtype), ndim, shape, strides, data,
                                       data ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  }

  PyObject* memmap_type_ = nullptr;
  PyArray_Descr* descrs_[OPSMITH_DTYPE_COUNT] = {};
  opsmith_dtype by_type_number_[NPY_NTYPES_LEGACY];
};

NumPy numpy;

}  // namespace

ArrayLibrary& numpy_library = numpy;

ArrayLibrary& default_library() {
  if (!numpy.array_type) {
    const Object module(PyImport_ImportModule("numpy"));
    if (!numpy.attach()) throw Error(OPSMITH_RUNTIME_ERROR, "NumPy is only partly imported");
  }
  return numpy;
}

PyObject* try_direct_call(const Overload& overload, const Arguments& given) {
  if (PyObject* result = numpy.try_direct(overload, given)) return result;
  return torch_library.array_type ? torch_library.try_direct(overload, given) : nullptr;
}

Object unwrap_numpy_scalar(PyObject* object) {
  if (!(numpy.array_type || numpy.attach()) || !PyArray_IsScalar(object, Generic)) return {};
  if (PyArray_IsScalar(object, Bool)) return Object(PyBool_FromLong(PyObject_IsTrue(object)));
  if (PyArray_IsScalar(object, Timedelta)) return {};
  if (PyArray_IsScalar(object, Integer)) return Object(PyNumber_Index(object));
  const bool floating =
      PyArray_IsScalar(object, Floating) || numpy.ml_dtype(Py_TYPE(object)) != OPSMITH_DTYPE_COUNT;
  return floating ? Object(PyNumber_Float(object)) : Object();
}

opsmith_dtype numpy_scalar_dtype(PyObject* scalar) {
  return numpy.dtype_of(as_descr(Object(as_object(PyArray_DescrFromScalar(scalar))).get()));
}

Object numpy_dtype(opsmith_dtype dtype) {
  default_library();
  return Object(as_object(numpy.new_descr(dtype)));
}

}  // namespace opsmith::python
