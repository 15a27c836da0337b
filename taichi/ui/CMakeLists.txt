# Two modules, so that drawing to a file works on a machine that has no X11 libraries.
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
add_ui_module(window external_glfw)
