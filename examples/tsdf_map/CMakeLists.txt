# ti example tsdf_map -s && ti export tsdf_map.py --name tsdf -o tsdf
# cmake -S . -B build && cmake --build build && build/mapper 300 map.tree
cmake_minimum_required(VERSION 3.16)
project(mapper LANGUAGES C CXX)
set(CMAKE_C_STANDARD 99)
add_compile_options(-Wall -Wextra -Werror -pedantic)
add_subdirectory(tsdf)

add_executable(mapper mapper.cpp)
target_link_libraries(mapper PRIVATE tsdf)

# The same program as C, on the shared library.
configure_file(mapper.cpp mapper.c COPYONLY)
add_executable(mapper_c mapper.c)
target_link_libraries(mapper_c PRIVATE tsdf_shared)
