// The types of the elements of fields, arrays and slots.
#pragma once

#include <cstdint>
#include <cstring>

namespace taichi::runtime {

enum class Element : uint8_t { none, u1, i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64 };

// Calls `action` with a zero of the element's C++ type.
template <class Action>
auto with_type(Element element, const Action& action) {
  // NOLINTBEGIN(bugprone-branch-clone): the types differ
  switch (element) {
    case Element::u1: return action(bool{});
    case Element::i8: return action(int8_t{});
    case Element::i16: return action(int16_t{});
    case Element::i32: return action(int32_t{});
    case Element::i64: return action(int64_t{});
    case Element::u16: return action(uint16_t{});
    case Element::u32: return action(uint32_t{});
    case Element::u64: return action(uint64_t{});
    case Element::f16: return action(_Float16{});
    case Element::f32: return action(float{});
    case Element::f64: return action(double{});
    default: return action(uint8_t{});
  }
  // NOLINTEND(bugprone-branch-clone)
}

inline int64_t bytes_of(Element element) {
  return with_type(element, [](auto zero) { return static_cast<int64_t>(sizeof zero); });
}

// A slot, or a word of a report, holds a value in its low bytes.
using Word = uint64_t;

template <class T>
T read_as(const void* address) {
  T value;
  std::memcpy(&value, address,
              sizeof(T));  // NOLINT(bugprone-sizeof-expression): it may be an address
  return value;
}

template <class T>
void write_as(void* address, T value) {
  std::memcpy(address, &value, sizeof value);
}

}  // namespace taichi::runtime
