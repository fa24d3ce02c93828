# Adds one kernel set. Only its own file is built for its instructions, so the program stays portable.
function(caravan_kernel_set file)
  target_sources(caravan_kernels PRIVATE src/kernels/${file})
  # The kernels rely on inlining, so they are optimised in every build.
  set(options -O2 ${ARGN})
  if(CARAVAN_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    # Clang builds only the fuzzer, which is after the parsers.
    list(APPEND options -fno-sanitize=all -g0)
  elseif(CARAVAN_SANITIZE)
    # Checks on every unrolled step's arithmetic and local variables would take many minutes to
    # compile. Reads and writes of tiles, activations and pages are still checked.
    list(APPEND options -fno-sanitize=undefined -fno-sanitize-address-use-after-scope
         --param=asan-stack=0 -g0)
  endif()
  set_source_files_properties(src/kernels/${file} PROPERTIES
                              COMPILE_OPTIONS "${options}" SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

if(CMAKE_SIZEOF_VOID_P EQUAL 8 AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(avx2 -mavx2 -mfma -mf16c)
  caravan_kernel_set(x86/sse41.cpp -msse4.1)
  caravan_kernel_set(x86/avx2.cpp ${avx2} -mtune=skylake)
  caravan_kernel_set(x86/avx_vnni.cpp ${avx2} -mtune=skylake)
  caravan_kernel_set(x86/avx512.cpp ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni
                     -mtune=icelake-server)
elseif(CMAKE_SIZEOF_VOID_P EQUAL 8 AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  # GCC's early reordering spills the sums.
  set(as_written "$<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>")
  caravan_kernel_set(arm/neon.cpp ${as_written})
  caravan_kernel_set(arm/neon_dot.cpp ${as_written} -march=armv8.2-a+dotprod)
  caravan_kernel_set(arm/neon_i8mm.cpp ${as_written} -march=armv8.2-a+dotprod+i8mm)
endif()

# At -O2 GCC vectorises only loops of a known length.
set_source_files_properties(src/kernels/rows.cpp PROPERTIES COMPILE_OPTIONS -O3
                            SKIP_UNITY_BUILD_INCLUSION ON)
