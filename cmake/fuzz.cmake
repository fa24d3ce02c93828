# The fuzzing targets. Other builds only describe them, for clang-tidy.
file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/*.cpp)
add_executable(fuzz EXCLUDE_FROM_ALL ${fuzz_sources})
caravan_compile_together(fuzz)
target_include_directories(fuzz PRIVATE tests)
target_link_libraries(fuzz PRIVATE caravan_server)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
