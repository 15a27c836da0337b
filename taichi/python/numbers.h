// Python's numbers, to and from memory.
#pragma once

#include "taichi/python/bindings.h"

namespace taichi::python {

// A new reference to the number in memory, or null with an error set.
inline PyObject* to_python(runtime::Element element, const void* address) {
  return runtime::with_type(element, [&]<class T>(T) {
    if constexpr (std::is_same_v<T, bool>) {
      return PyBool_FromLong(runtime::read_as<uint8_t>(address));
    } else if constexpr (std::is_unsigned_v<T>) {
      return PyLong_FromUnsignedLongLong(runtime::read_as<T>(address));
    } else if constexpr (std::is_integral_v<T>) {
      return PyLong_FromLongLong(runtime::read_as<T>(address));
    } else {
      return PyFloat_FromDouble(static_cast<double>(runtime::read_as<T>(address)));
    }
  });
}

// Clears the error of a conversion if it is about the number, and throws any other, such as Ctrl-C.
inline void forget_misfit() {
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0 &&
      PyErr_ExceptionMatches(PyExc_OverflowError) == 0)
    throw py::error_already_set();
  PyErr_Clear();
}

// Writes a Python or NumPy number to memory; integers wrap. False if it is not of a fitting kind.
inline bool from_python(runtime::Element element, void* address, PyObject* number) {
  return runtime::with_type(element, [&]<class T>(T) {
    const auto value = unless_shutting_down([&] {
      if constexpr (std::is_integral_v<T>) {
        return PyLong_AsUnsignedLongLongMask(number);
      } else {
        return PyFloat_AsDouble(number);
      }
    });
    if (value == static_cast<decltype(value)>(-1) && PyErr_Occurred() != nullptr) {
      forget_misfit();
      return false;
    }
    runtime::write_as(address, static_cast<T>(value));
    return true;
  });
}

}  // namespace taichi::python
