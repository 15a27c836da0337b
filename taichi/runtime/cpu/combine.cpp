#include "taichi/runtime/cpu/combine.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

namespace taichi::runtime::cpu {
namespace {

double apply(Combiner combiner, double a, double b) {
  switch (combiner) {
    case Combiner::mul: return a * b;
    case Combiner::min: return std::fmin(a, b);
    case Combiner::max: return std::fmax(a, b);
    default: return a + b;
  }
}

template <std::integral T>
T apply(Combiner combiner, T a, T b) {
  switch (combiner) {
    case Combiner::mul: return static_cast<T>(static_cast<Word>(a) * static_cast<Word>(b));
    case Combiner::min: return std::min(a, b);
    case Combiner::max: return std::max(a, b);
    case Combiner::bit_and: return a & b;
    case Combiner::bit_or: return a | b;
    case Combiner::bit_xor: return a ^ b;
    default: return static_cast<T>(static_cast<Word>(a) + static_cast<Word>(b));
  }
}

template <class T>
using Exact = std::conditional_t<std::is_integral_v<T>, T, double>;

// Other fields may lie between this one's elements, so what is zero in the copy is left untouched.
template <class T>
void drain(T* __restrict target, T* __restrict copy, size_t count) {
  constexpr size_t kBlock = 256 / sizeof(T);
  for (size_t start = 0; start < count; start += kBlock) {
    const size_t end = std::min(start + kBlock, count);
    const auto* const bytes = reinterpret_cast<const uint8_t*>(copy + start);
    uint8_t touched = 0;
    for (size_t k = 0; k < (end - start) * sizeof(T); ++k) touched |= bytes[k];
    if (touched == 0) continue;
    for (size_t k = start; k < end; ++k) {
      if constexpr (std::is_integral_v<T>) {
        target[k] = apply(Combiner::add, target[k], copy[k]);
      } else {
        target[k] = copy[k] != 0 ? target[k] + copy[k] : target[k];
      }
      copy[k] = 0;
    }
  }
}

}  // namespace

void combine(const Reduction& reduction, Word& total, const Word* shares, size_t count,
             size_t stride) {
  with_type(reduction.element, [&]<class T>(T) {
    auto running = static_cast<Exact<T>>(read_as<T>(&total));
    for (size_t k = 0; k < count; ++k) {
      running = apply(reduction.combiner, running,
                      static_cast<Exact<T>>(read_as<T>(&shares[k * stride])));
    }
    write_as(&total, static_cast<T>(running));
  });
}

void drain(Element element, std::byte* target, std::byte* copy, size_t bytes) {
  with_type(element, [&]<class T>(T) {
    drain(reinterpret_cast<T*>(target), reinterpret_cast<T*>(copy), bytes / sizeof(T));
  });
}

}  // namespace taichi::runtime::cpu
