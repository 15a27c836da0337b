# cuda.h comes from NVIDIA's wheel in requirements-dev.txt, or else from a toolkit.
find_path(CUDA_INCLUDE_DIR cuda.h REQUIRED
          HINTS ${Python_SITELIB}/nvidia/cu13/include PATHS /usr/local/cuda/include)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(cuda_double SHARED ${sources})
target_include_directories(cuda_double SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
# Unoptimised it is too slow for any test, and a fused multiply and add would change results.
target_compile_options(cuda_double PRIVATE -O2 -march=x86-64-v3 -ffp-contract=off -fno-math-errno
                       -Wno-pass-failed)
target_link_options(cuda_double PRIVATE LINKER:--no-undefined)
set_target_properties(cuda_double PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/build/cuda_double)
