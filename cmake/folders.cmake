# Most of a file's compile time goes into the libraries' headers, so several files share one pass.
function(caravan_compile_together target)
  if(CARAVAN_FILES_PER_UNIT GREATER 1)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON
                          UNITY_BUILD_BATCH_SIZE ${CARAVAN_FILES_PER_UNIT})
    target_compile_options(${target} PRIVATE -Wno-shadow
                           "$<$<CXX_COMPILER_ID:GNU>:-Wshadow=local;-Wno-subobject-linkage>")
  endif()
endfunction()

# Makes the library caravan_NAME from src/NAME, and the program test_NAME from tests/NAME.
# The remaining arguments are the libraries that it uses.
function(caravan_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "/src/kernels/(x86|arm)/")
  if(NOT sources)
    add_library(caravan_${name} INTERFACE)
    target_link_libraries(caravan_${name} INTERFACE ${ARGN})
    return()
  endif()
  add_library(caravan_${name} STATIC ${sources})
  caravan_compile_together(caravan_${name})
  target_include_directories(caravan_${name} PUBLIC src)
  target_link_libraries(caravan_${name} PUBLIC ${ARGN})

  file(GLOB_RECURSE tests CONFIGURE_DEPENDS tests/${name}/*.cpp)
  if(CARAVAN_TESTS AND tests)
    add_executable(test_${name} ${tests})
    caravan_compile_together(test_${name})
    target_include_directories(test_${name} PRIVATE tests)
    # Optimising the tests themselves would double the build and gain nothing.
    target_compile_options(test_${name} PRIVATE -O0)
    target_link_libraries(test_${name} PRIVATE caravan_${name} caravan_os GTest::gmock_main)
    set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY tests)
    add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endfunction()
