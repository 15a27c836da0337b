file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(taichi_tests ${sources})
target_link_libraries(taichi_tests PRIVATE taichi_passes taichi_runtime GTest::gtest_main)
