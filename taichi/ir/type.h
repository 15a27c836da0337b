// The types of IR values: a scalar, or a SIMD vector of one.
// The language's vectors, matrices and structs are gone before the IR: the tracer expands them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace taichi::ir {

enum class Scalar : uint8_t { none, u1, i8, i16, i32, i64, u8, u16, u32, u64, f16, f32, f64 };

inline constexpr std::array<std::string_view, 13> kScalarNames = {
    "none", "u1", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "f32", "f64"};

inline constexpr int kMaxLanes = 32;

struct Type {
  Scalar scalar = Scalar::none;
  uint8_t lanes = 1;

  constexpr Type() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): a scalar is a type
  constexpr Type(Scalar element, int width = 1) : scalar(element), lanes(width) {}

  bool operator==(const Type&) const = default;

  bool is_none() const { return scalar == Scalar::none; }
  bool is_bool() const { return scalar == Scalar::u1; }
  bool is_float() const { return scalar >= Scalar::f16; }
  bool is_integer() const { return !is_none() && !is_float(); }
  bool is_signed() const { return scalar >= Scalar::i8 && scalar <= Scalar::i64; }
  bool is_vector() const { return lanes > 1; }

  int bits() const {
    constexpr std::array kBits = {0, 1, 8, 16, 32, 64, 8, 16, 32, 64, 16, 32, 64};
    return kBits[static_cast<int>(scalar)];
  }
  int bytes() const { return (bits() + 7) / 8; }
  // The unsigned integer of the same width.
  Scalar as_unsigned() const {
    switch (bits()) {
      case 8: return Scalar::u8;
      case 16: return Scalar::u16;
      case 32: return Scalar::u32;
      case 64: return Scalar::u64;
      default: return scalar;
    }
  }

  Type with_lanes(int width) const { return {scalar, width}; }
  Type with_scalar(Scalar element) const { return {element, lanes}; }
};

}  // namespace taichi::ir
