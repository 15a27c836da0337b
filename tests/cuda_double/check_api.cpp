// Holds the product's own declarations of the driver to NVIDIA's header. It has no code.
#include <cuda.h>

#include <string_view>
#include <type_traits>

#include "taichi/runtime/cuda/api.h"

namespace {

using namespace taichi::runtime::cuda;

// NVIDIA's type as we write it: an enumeration is an int, and a handle is a void*.
template <class T>
struct Plain {
  static_assert(!std::is_enum_v<T> || sizeof(T) == sizeof(int));
  using Type = std::conditional_t<std::is_enum_v<T>, int, T>;
};

template <class T>
  requires(!std::is_void_v<std::remove_const_t<T>>)
struct Plain<T*> {
  static auto pointee() {
    if constexpr (std::is_class_v<T>) {
      return std::type_identity<void>();
    } else {
      return std::type_identity<typename Plain<T>::Type>();
    }
  }
  using Type = decltype(pointee())::type*;
};

template <class... Parameters>
auto plain(CUresult (*)(Parameters...)) -> int (*)(typename Plain<Parameters>::Type...);

// The header renames a function that has a newer version. The one exception came with CUDA 12.8,
// which is later than our oldest driver, and has the same parameters.
constexpr bool is_current(std::string_view ours, std::string_view renamed) {
  return ours == renamed || renamed == "cuEventElapsedTime_v2";
}

#define EXPANDED(symbol) #symbol
#define CHECK(name, symbol, ...)                                                           \
  static_assert(std::is_same_v<decltype(plain(&(symbol))), decltype(Api::name)>, #symbol); \
  static_assert(is_current(#symbol, EXPANDED(symbol)), #symbol);
TAICHI_CUDA_FUNCTIONS(CHECK)

#define CHECK_CONSTANT(name, symbol, value) static_assert((name) == (symbol), #symbol);
TAICHI_CUDA_CONSTANTS(CHECK_CONSTANT)

static_assert(std::is_same_v<Address, CUdeviceptr>);

}  // namespace
