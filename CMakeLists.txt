cmake_minimum_required(VERSION 3.22)
project(caravan VERSION 0.1.0 LANGUAGES CXX)

option(CARAVAN_TESTS "Build the unit tests and benchmarks" OFF)
option(CARAVAN_WERROR "Treat warnings as errors" OFF)
option(CARAVAN_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/folders.cmake)

# A folder may include only from those before it; `.ci/run` checks that against these lines.
caravan_folder(base fmt::fmt nlohmann_json::nlohmann_json)
caravan_folder(quant caravan_base)
caravan_folder(kernels caravan_quant)
caravan_folder(text caravan_base PkgConfig::pcre2 PkgConfig::utf8proc)
caravan_folder(sample caravan_kernels caravan_text)
caravan_folder(program caravan_kernels caravan_sample)
caravan_folder(formats caravan_quant caravan_text)
caravan_folder(compat caravan_formats)
caravan_folder(model caravan_program caravan_formats)
caravan_folder(plan caravan_program)
caravan_folder(sched caravan_program)
caravan_folder(os caravan_base Threads::Threads ${CMAKE_DL_LIBS})
caravan_folder(hub caravan_os CURL::libcurl OpenSSL::Crypto)
caravan_folder(backend caravan_program caravan_os)
caravan_folder(comm caravan_os OpenSSL::SSL)
caravan_folder(node caravan_backend caravan_comm caravan_model caravan_plan PkgConfig::xxhash)
caravan_folder(engine caravan_node caravan_model caravan_sched caravan_sample caravan_hub)
caravan_folder(server caravan_engine OpenSSL::Crypto)
caravan_folder(cli caravan_compat caravan_server CLI11::CLI11)

include(cmake/kernels.cmake)
include(cmake/server.cmake)
include(cmake/vulkan.cmake)
include(cmake/web.cmake)

add_executable(caravan src/cli/main.cpp)
target_link_libraries(caravan PRIVATE caravan_cli)
set_source_files_properties(src/cli/command_line.cpp src/node/survey.cpp src/comm/tcp/protocol.cpp
                            PROPERTIES
                            COMPILE_DEFINITIONS CARAVAN_VERSION="${PROJECT_VERSION}")
install(TARGETS caravan RUNTIME DESTINATION bin)
include(cmake/mpi.cmake)

if(CARAVAN_TESTS)
  # bench/arm_loops.py links this with a peer's objects. It is compiled here only to be checked.
  add_library(arm_loops OBJECT bench/arm_loops.cpp)
  target_link_libraries(arm_loops PRIVATE caravan_kernels)
  add_library(fake_card MODULE tests/fake_card/driver.cpp)
  target_link_libraries(fake_card PRIVATE ${CMAKE_DL_LIBS})
  add_executable(bench_sampling bench/sampling.cpp)
  target_link_libraries(bench_sampling PRIVATE caravan_sample caravan_formats caravan_os)
endif()
