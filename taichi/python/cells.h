// The base class of fields and ndarrays: where their elements are.
#pragma once

#include <memory>
#include <vector>

#include "taichi/runtime/element.h"
#include "taichi/runtime/memory.h"

namespace taichi::python {

struct Cells {
  struct Axis {
    int64_t first;
    int64_t extent;
    int64_t stride;  // In elements.
  };

  // Null until Python binds it, and for layouts that are not plain strides.
  std::shared_ptr<runtime::Memory> allocation;
  std::byte* origin = nullptr;
  runtime::Element element = runtime::Element::none;
  std::vector<Axis> axes;
  int component_axes = 0;  // The last so many.
  bool is_ndarray = false;
};

}  // namespace taichi::python
