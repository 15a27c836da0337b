#include "taichi/python/array_argument.h"

#include "taichi/ir/buffer.h"

#include <pybind11/numpy.h>

#include <bit>

#include "taichi/python/cells.h"

namespace taichi::python {
namespace {

using runtime::Element;

constexpr int kFirstUserType = 256;  // NPY_USERDEF

Element element_of(const py::dtype& type) {
  const auto size = static_cast<size_t>(type.itemsize());
  if (type.num() >= kFirstUserType) return Element::none;  // Some 8-bit floats are of kind 'f'.
  if (type.byteorder() == '>' || !std::has_single_bit(size) || size > 8) return Element::none;
  const auto of_size = [&](Element bytewide) {
    return static_cast<Element>(static_cast<int>(bytewide) + std::countr_zero(size));
  };
  switch (type.kind()) {
    case 'b': return Element::u1;
    case 'i': return of_size(Element::i8);
    case 'u': return of_size(Element::u8);
    case 'f': return size == 2 ? Element::f16 : size == 4 ? Element::f32 : Element::f64;
    default: return Element::none;
  }
}

// Python code may run between the reading of an array and the end of its launch, on this thread or
// another. While the result lives, that code cannot move or free the memory: NumPy resizes no array
// that has a weak reference, even with `refcheck=False`, and an exporter keeps a buffer that is
// held.
py::object pin_owner(py::handle object) {
  if (py::isinstance<py::array>(object)) {
    PyObject* const base = py::detail::array_proxy(object.ptr())->base;
    return base != nullptr ? pin_owner(base) : steal(PyWeakref_NewRef(object.ptr(), nullptr));
  }
  if (PyObject_CheckBuffer(object.ptr()) == 0 || py::isinstance<runtime::Memory>(object)) return {};
  py::object view = steal(PyMemoryView_FromObject(object.ptr()));
  PyObject* const exporter = PyMemoryView_GET_BASE(view.ptr());
  return exporter != nullptr && py::isinstance<py::array>(exporter) ? pin_owner(exporter) : view;
}

}  // namespace

bool ArrayArgument::read(py::handle object, int component_axes) {
  Element element = Element::none;
  if (py::isinstance<py::array>(object)) {
    foreign_pin_ = pin_owner(object);
    const auto array = py::reinterpret_borrow<py::array>(object);
    signature_.axes = static_cast<int>(array.ndim());
    signature_.writable = array.writeable() ? 1 : 0;
    signature_.component_axes = std::min(component_axes, signature_.axes);
    const bool aligned = (array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_) != 0;
    if (!aligned || signature_.axes > kMaxAxes) return true;
    element = element_of(array.dtype());
    if (element == Element::none) return true;
    origin_ = static_cast<std::byte*>(const_cast<void*>(array.data()));
    for (int k = 0; k < signature_.axes; ++k) {
      extents_[k] = array.shape()[k];
      strides_[k] = array.strides()[k] / array.itemsize();
      if (extents_[k] > INT32_MAX) return true;
    }
  } else {
    py::detail::make_caster<Cells> caster;
    if (!caster.load(object, false)) return false;
    const auto& cells = py::detail::cast_op<const Cells&>(caster);
    if (!cells.is_ndarray) return false;
    signature_.axes = static_cast<int>(cells.axes.size());
    signature_.component_axes = cells.component_axes;
    signature_.is_ndarray = 1;
    element = cells.element;
    pin_ = cells.allocation;
    origin_ = cells.origin;
    for (int k = 0; k < signature_.axes; ++k) {
      extents_.at(k) = cells.axes[k].extent;
      strides_[k] = cells.axes[k].stride;
    }
  }
  signature_.element = static_cast<int>(element);
  classify();
  return true;
}

void ArrayArgument::classify() {
  const int cell_axes = signature_.axes - signature_.component_axes;
  const int64_t bytes = runtime::bytes_of(static_cast<Element>(signature_.element));
  Layout layout = Layout::compact;
  lowest_ = origin_;
  past_highest_ = origin_ + bytes;
  for (int k = signature_.axes; k-- > 0;) {
    if (extents_[k] == 1) strides_[k] = count_;
    if (strides_[k] != count_)
      layout = std::max(layout, k + 1 < cell_axes ? Layout::compact_rows : Layout::strided);
    if (k >= cell_axes) signature_.last_extents[k - cell_axes] = static_cast<int32_t>(extents_[k]);
    (strides_[k] < 0 ? lowest_ : past_highest_) += (extents_[k] - 1) * strides_[k] * bytes;
    count_ *= extents_[k];
  }
  if (count_ >= ir::kMaxNarrowOffset) layout = std::max(layout, Layout::compact_rows);
  if (count_ == 0) {
    layout = Layout::compact;
    lowest_ = past_highest_ = nullptr;
  }
  signature_.layout = static_cast<int>(layout);
  if (layout != Layout::compact && overlaps_itself()) signature_.writable = 0;
}

// As a sliding window does. Taken from the smallest up, each stride must clear all before it.
bool ArrayArgument::overlaps_itself() const {
  std::vector<std::pair<int64_t, int64_t>> axes;
  for (int k = 0; k < signature_.axes; ++k) {
    if (extents_[k] > 1) axes.emplace_back(std::abs(strides_[k]), extents_[k]);
  }
  std::ranges::sort(axes);
  int64_t reach = 0;
  return std::ranges::any_of(axes, [&](const auto& axis) {
    return axis.first <= std::exchange(reach, reach + axis.first * (axis.second - 1));
  });
}

void ArrayArgument::mark_overlaps(std::span<ArrayArgument> arrays) {
  for (size_t later = 1; later < arrays.size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier) {
      ArrayArgument& a = arrays[earlier];
      ArrayArgument& b = arrays[later];
      // One group for all is coarse, but overlap is rare.
      if (a.lowest_ < b.past_highest_ && b.lowest_ < a.past_highest_)
        a.signature_.overlaps = b.signature_.overlaps = 0;
    }
  }
}

runtime::HostArray ArrayArgument::as_host_array(int slot) const {
  const int64_t bytes = runtime::bytes_of(static_cast<Element>(signature_.element));
  if (past_highest_ - lowest_ == count_ * bytes) return {slot, lowest_, past_highest_};
  const auto axes = static_cast<size_t>(signature_.axes);
  return {slot, lowest_, past_highest_, {extents_.data(), axes}, {strides_.data(), axes}, bytes};
}

void ArrayArgument::write(runtime::Word* slots) const {
  runtime::write_as(slots, origin_);
  slots[1] = count_;
  for (int k = 0; k < signature_.axes; ++k) {
    slots[2 + 2 * k] = extents_[k];
    slots[3 + 2 * k] = strides_[k];
  }
}

}  // namespace taichi::python
