# Separate modules, so that drawing to a file works on a machine that has no X11 libraries.
function(add_ui_module name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(taichi_${name} STATIC ${sources})
  target_link_libraries(taichi_${name} PUBLIC ${ARGN})
  pybind11_add_module(_${name} NO_EXTRAS ${name}_module.cpp)
  target_link_libraries(_${name} PRIVATE taichi_${name})
  install(TARGETS _${name} DESTINATION ui)
endfunction()

add_ui_module(canvas)
target_compile_options(taichi_canvas PRIVATE -fno-math-errno)
add_ui_module(window external_glfw external_vulkan)
add_ui_module(imgui external_imgui)
add_ui_module(renderer taichi_runtime)

# Each shader becomes a header, with its SPIR-V in an array.
file(GLOB shaders CONFIGURE_DEPENDS renderer/shaders/*.vert renderer/shaders/*.frag
     renderer/shaders/*.comp)
file(GLOB shader_includes CONFIGURE_DEPENDS renderer/shaders/*.glsl)
foreach(shader ${shaders})
  cmake_path(GET shader FILENAME name)
  string(MAKE_C_IDENTIFIER ${name} array)
  add_custom_command(OUTPUT ${name}.h DEPENDS ${shader} ${shader_includes}
                     COMMAND ${GLSLANG} --quiet --target-env vulkan1.2 --vn ${array} -o ${name}.h ${shader})
  target_sources(taichi_renderer PRIVATE ${name}.h)
endforeach()
target_include_directories(taichi_renderer SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
