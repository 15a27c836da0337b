foreach(reader ir_text cache_entry saved_tree)
  add_executable(fuzz_${reader} ${reader}.cpp)
  target_link_libraries(fuzz_${reader} PRIVATE taichi_ir taichi_runtime)
  target_link_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer)
  # Only `scripts/sanitize` builds them, but the linter needs their commands.
  set_target_properties(fuzz_${reader} PROPERTIES EXCLUDE_FROM_ALL ON)
endforeach()
