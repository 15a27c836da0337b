// An ndarray or a NumPy array on its way into a kernel.
#pragma once

#include <array>
#include <memory>
#include <span>

#include "taichi/ir/tree.h"
#include "taichi/python/bindings.h"
#include "taichi/runtime/device.h"

namespace taichi::python {

class ArrayArgument {
 public:
  static constexpr int kMaxAxes = ir::kMaxAxes + 2;  // A matrix has two more.
  enum class Layout : uint8_t { compact, compact_rows, strided };

  // All that a kernel's code depends on. lang/parameters/array_parameter.py reads these 32-bit
  // words.
  struct Signature {
    int32_t element = 0;  // None if we cannot address it.
    int32_t axes = 0;
    int32_t component_axes = 0;
    std::array<int32_t, 2> last_extents{};  // Of the component axes.
    int32_t layout = 0;
    int32_t writable = 1;
    int32_t is_ndarray = 0;
    int32_t overlaps = -1;
  };

  // False unless the object is one of the two kinds. A NumPy array's last `component_axes` make up
  // an element; an ndarray knows its own. The memory then stays in place while this lives.
  bool read(py::handle object, int component_axes);

  // Gives a common number to arrays that may share memory.
  static void mark_overlaps(std::span<ArrayArgument> arrays);

  // Fills the slots of the address, the number of elements, the extents and the strides.
  void write(runtime::Word* slots) const;

  // Says that what was read only describes memory that another library has on the device.
  void mark_as_lent() { is_lent_ = true; }
  bool is_lent() const { return is_lent_; }
  bool is_ndarray() const { return pin_ != nullptr; }
  // The result refers to this object.
  runtime::HostArray as_host_array(int slot) const;

  const Signature& signature() const { return signature_; }

 private:
  void classify();
  bool overlaps_itself() const;

  Signature signature_;
  std::shared_ptr<runtime::Memory> pin_;
  py::object foreign_pin_;
  std::byte* origin_ = nullptr;
  std::byte* lowest_ = nullptr;
  std::byte* past_highest_ = nullptr;
  int64_t count_ = 1;
  bool is_lent_ = false;
  std::array<int64_t, kMaxAxes> extents_;
  std::array<int64_t, kMaxAxes> strides_;
};

}  // namespace taichi::python
