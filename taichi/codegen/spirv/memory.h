// Slots, loads, stores and atomics. Fields and arrays are reached by their addresses.
#pragma once

#include "taichi/codegen/gpu_task.h"
#include "taichi/codegen/spirv/arithmetic.h"

namespace taichi::codegen::spirv {

class Memory {
 public:
  // Emits what must come first: the loads of the buffers' addresses.
  Memory(Module& module, const GpuTask& task);

  Id read_slot(int slot, ir::Type type);
  void write_slot(int slot, ir::Type type, Id value);
  void clear(const ir::Buffer& local);

  // `operands` are those of the op. Gives its value, if it has one.
  Id access(const ir::Op& op, const Words& operands);

 private:
  // An element: its address, or its place in an array.
  struct Element {
    const ir::Buffer* buffer;
    ir::Type type;
    Id where;
    spv::StorageClass storage;
    bool is_coherent = false;  // Other threads of the task may have to see its changes.
  };

  void add_buffer(const ir::Buffer& buffer);
  Id slot_address(int slot);
  Element locate(const ir::Op& op, Id offset, Id guard);
  Id point(const Element& element, ir::Scalar as);
  Id load(const Element& element);
  void store(const Element& element, Id value);
  Id update(const ir::Op& op, const Element& element, const Words& operands);
  Id update_by_swaps(const ir::Op& op, const Element& element, const Words& operands);
  Id atomic(spv::Op op, const Element& element, ir::Scalar as, const Words& operands,
            uint32_t order = 0);
  Id to_bits(Id value, ir::Type type, ir::Scalar word);
  Id from_bits(Id bits, ir::Scalar word, ir::Type type);

  Module& m_;
  Arithmetic math_{m_};
  const GpuTask& task_;
  Words pushed_;
  Words bases_;
  std::vector<bool> contended_;  // Buffers that the task updates atomically.
  bool has_barriers_ = false;
  std::map<ir::Scalar, Id> coherent_blocks_;
};

}  // namespace taichi::codegen::spirv
