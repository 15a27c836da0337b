# The runtime that `ti.aot` puts into the libraries that it exports.
function(install_runtime target processor)
  install(FILES $<TARGET_FILE:${target}> DESTINATION aot RENAME runtime-${processor}.a)
endfunction()

install_runtime(taichi_runtime x64)

# Clang compiles for AArch64 as it is, given that system's headers.
include(CheckCXXSourceCompiles)
block()
  set(CMAKE_REQUIRED_FLAGS --target=aarch64-linux-gnu)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  if(NOT TAICHI_HAS_ARM64_HEADERS)
    unset(TAICHI_HAS_ARM64_HEADERS CACHE)  # They may have been installed since.
  endif()
  check_cxx_source_compiles("#include <mutex>" TAICHI_HAS_ARM64_HEADERS)
endblock()
if(TAICHI_HAS_ARM64_HEADERS)
  get_target_property(sources taichi_runtime SOURCES)
  list(FILTER sources EXCLUDE REGEX "runtime/(embed/open_)?(gpu|vulkan|cuda)")
  add_library(taichi_runtime_arm64 STATIC ${sources})
  target_compile_options(taichi_runtime_arm64 PRIVATE --target=aarch64-linux-gnu)
  install_runtime(taichi_runtime_arm64 arm64)
endif()
