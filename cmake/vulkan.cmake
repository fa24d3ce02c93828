# Compiles the shaders into the backend, as `shader_code`. Only Vulkan's headers are needed: the
# loader is opened at run time.
find_path(vulkan_headers vulkan/vulkan_core.h REQUIRED)
find_program(CARAVAN_GLSLC glslc REQUIRED)
target_include_directories(caravan_backend SYSTEM PRIVATE ${vulkan_headers})

set(shader_folder ${PROJECT_SOURCE_DIR}/src/backend/vulkan/shaders)
file(GLOB shader_parts CONFIGURE_DEPENDS ${shader_folder}/*.glsl ${shader_folder}/*.h)
set(spirv_folder ${PROJECT_BINARY_DIR}/generated)

# Optimising here halves the time that Mesa takes for each product's pipeline.
macro(caravan_spirv module name)
  add_custom_command(
    OUTPUT ${spirv_folder}/${module}.spirv
    COMMAND ${CARAVAN_GLSLC} --target-env=vulkan1.1 -O -Werror -mfmt=c -I ${PROJECT_SOURCE_DIR}/src
            ${ARGN} -o ${spirv_folder}/${module}.spirv ${shader_folder}/${name}.comp
    DEPENDS ${shader_folder}/${name}.comp ${shader_parts})
  list(APPEND spirv_files ${spirv_folder}/${module}.spirv)
  string(APPEND spirv_arrays "constexpr uint32_t ${module}[] =\n#include \"${module}.spirv\"\n;\n")
endmacro()

# A shader with an `extension` is compiled both without and with that macro.
macro(caravan_shader name extension)
  caravan_spirv(${name}_plain ${name})
  if("${extension}" STREQUAL "")
    string(APPEND spirv_rows "    {${name}_plain, ${name}_plain},\n")
  else()
    caravan_spirv(${name}_extended ${name} -D${extension})
    string(APPEND spirv_rows "    {${name}_plain, ${name}_extended},\n")
  endif()
endmacro()

# In the order of `Shader`.
caravan_shader(project INTEGER_DOTS)
foreach(name norm heads attend route)
  caravan_shader(${name} SUBGROUPS)
endforeach()
foreach(name merge copy add probe)
  caravan_shader(${name} "")
endforeach()

set(spirv_source ${spirv_folder}/shader_code.cpp)
file(CONFIGURE OUTPUT ${spirv_source} @ONLY CONTENT [[
// Written by cmake/vulkan.cmake.
#include "backend/vulkan/shaders.h"

namespace {
@spirv_arrays@
constexpr std::span<const uint32_t> modules[][2] = {
@spirv_rows@};
}  // namespace

std::span<const uint32_t> caravan::vulkan::shader_code(Shader shader, bool extended) {
  return modules[static_cast<int>(shader)][extended ? 1 : 0];
}
]])
target_sources(caravan_backend PRIVATE ${spirv_source})
set_source_files_properties(${spirv_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            OBJECT_DEPENDS "${spirv_files}")

if(CARAVAN_TESTS)
  find_library(vulkan_loader vulkan REQUIRED)
  add_library(reversing_loader MODULE tests/support/reversing_loader.cpp)
  target_include_directories(reversing_loader SYSTEM PRIVATE ${vulkan_headers})
  target_compile_definitions(reversing_loader PRIVATE CARAVAN_REAL_LOADER="${vulkan_loader}")
  # Once it is open, the backend gets it by this name.
  target_link_options(reversing_loader PRIVATE -Wl,-soname,libvulkan.so.1)
  set_target_properties(reversing_loader PROPERTIES LIBRARY_OUTPUT_DIRECTORY tests)
  add_dependencies(test_backend reversing_loader)
  target_sources(test_backend PRIVATE tests/engine/allocations.cpp)
  if(CARAVAN_SANITIZE)
    # Lavapipe is slow under them, and no sanitizer sees into shaders. The rest cover the host's code.
    set(left_out VulkanProduct.* VulkanModel.* VulkanNode.Only* VulkanNode.ANan* VulkanNode.ADamaged*)
    list(JOIN left_out : left_out)
    set_tests_properties(backend PROPERTIES ENVIRONMENT "GTEST_FILTER=-${left_out}")
  endif()
endif()
