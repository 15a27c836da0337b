// The parts of the extension module `taichi._core`, and how they call Python and are called by it.
// python/taichi/_core.pyi describes the module.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <unistd.h>

#include "taichi/runtime/context.h"

namespace taichi::python {

namespace py = pybind11;

void bind_autodiff(py::module_& module);
void bind_builder(py::module_& module);
void bind_cells(py::module_& module);
void bind_program(py::module_& module);
void bind_device(py::module_& module);
void bind_trees(py::module_& module);
void bind_launcher(py::module_& module);
void bind_export(py::module_& module);

// Makes a call of Python's C API that may take Python's lock anew. While shutting down, Python
// before 3.14 ends a daemon thread there by unwinding it. Our destructors would then run without
// the lock, so the thread sleeps instead.
template <class Call>
auto unless_shutting_down(const Call& call) {
  try {
    return call();
  } catch (...) {
    while (true) pause();
  }
}

inline py::object steal(PyObject* object) {
  if (object == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(object);
}

// Use this to call Python, and not pybind11's operator: see above.
template <class... Objects>
py::object invoke(const py::object& function, const Objects&... arguments) {
  const std::array<PyObject*, sizeof...(Objects)> pointers{py::handle(arguments).ptr()...};
  return steal(unless_shutting_down([&] {
    return PyObject_Vectorcall(function.ptr(), pointers.data(), pointers.size(), nullptr);
  }));
}

// What an instance of T's class holds, or null before `__init__`. A cast would give raw memory
// then.
template <class T>
T* value_if_made(PyObject* self) {
  const auto& instance = *reinterpret_cast<py::detail::instance*>(self);
  const bool is_made = instance.simple_layout && instance.simple_holder_constructed;
  return is_made ? static_cast<T*>(instance.simple_value_holder[0]) : nullptr;
}

template <class T>
T& value_of(PyObject* self) {
  if (T* const value = value_if_made<T>(self)) return *value;
  throw py::type_error(std::string(Py_TYPE(self)->tp_name) + " is used before its `__init__`");
}

// Python hands us the errors that are about the user's code, so that they show no frame of ours.
inline py::object unless_error(py::object result) {
  if (!PyExceptionInstance_Check(result.ptr())) return result;
  PyErr_SetObject(PyExceptionInstance_Class(result.ptr()), result.ptr());
  throw py::error_already_set();
}

// The Python function behind `deliver`. It cannot be found once Python is shutting down.
py::object find_reporter();

// Writes out the context's prints, and raises its fault. Reports without a tag have this one.
void deliver(const runtime::Context& context, runtime::Word tag = 0,
             const py::object& reporter = {});

// Runs the body of a type's slot, which CPython calls directly and which must not throw.
template <class Result, class Body>
Result run_slot(Result failure, const Body& body) {
  try {
    return body();
  } catch (...) {
    py::detail::try_translate_exceptions();
    return failure;
  }
}

}  // namespace taichi::python
