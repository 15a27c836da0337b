# How each third-party library is found. README.md, beside this file, has their licences.

find_package(Threads REQUIRED)

# Static, so that a wheel needs no LLVM and can share a process with other copies of it.
find_package(LLVM 22.1 CONFIG REQUIRED HINTS /usr/lib/llvm-22)
llvm_map_components_to_libnames(llvm_components orcjit passes X86CodeGen AArch64CodeGen NVPTXCodeGen)
add_library(external_llvm INTERFACE)
target_include_directories(external_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(external_llvm INTERFACE ${llvm_components})

# Only the headers: the loader is opened at run time.
find_path(VULKAN_INCLUDE_DIR vulkan/vulkan.h REQUIRED)
add_library(external_vulkan INTERFACE)
target_include_directories(external_vulkan SYSTEM INTERFACE ${VULKAN_INCLUDE_DIR})

find_path(SPIRV_INCLUDE_DIR spirv/unified1/spirv.hpp REQUIRED)
find_library(SPIRV_TOOLS_LIBRARY libSPIRV-Tools.a REQUIRED)
add_library(external_spirv INTERFACE)
target_include_directories(external_spirv SYSTEM INTERFACE ${SPIRV_INCLUDE_DIR})
target_link_libraries(external_spirv INTERFACE ${SPIRV_TOOLS_LIBRARY})

# Debian has only a shared library, which a wheel could not count on. One file includes the headers.
find_path(SPDLOG_INCLUDE_DIR spdlog/spdlog.h REQUIRED)
add_library(external_spdlog INTERFACE)
target_include_directories(external_spdlog SYSTEM INTERFACE ${SPDLOG_INCLUDE_DIR})
target_compile_definitions(external_spdlog INTERFACE FMT_HEADER_ONLY)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
                OUTPUT_VARIABLE pybind11_DIR OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
find_package(pybind11 3 CONFIG REQUIRED)

# Only the window module links these.
find_package(glfw3 3.3 CONFIG REQUIRED)
find_package(X11 REQUIRED)
add_library(external_glfw INTERFACE)
target_link_libraries(external_glfw INTERFACE glfw X11::X11)
target_compile_definitions(external_glfw INTERFACE GLFW_INCLUDE_NONE)

# Only the modules of `ti.ui` need these. ImGui's fonts are drawn by stb.
find_program(GLSLANG glslangValidator REQUIRED)
find_path(IMGUI_INCLUDE_DIR imgui.h PATH_SUFFIXES imgui REQUIRED)
find_library(IMGUI_LIBRARY libimgui.a REQUIRED)
find_library(STB_LIBRARY NAMES libstb.a stb REQUIRED)
add_library(external_imgui INTERFACE)
target_include_directories(external_imgui SYSTEM INTERFACE ${IMGUI_INCLUDE_DIR})
target_link_libraries(external_imgui INTERFACE ${IMGUI_LIBRARY} ${STB_LIBRARY})
target_link_options(external_imgui INTERFACE LINKER:--exclude-libs,ALL)

if(TAICHI_BUILD_TESTS)
  find_package(GTest CONFIG REQUIRED)
endif()
