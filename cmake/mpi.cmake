# One plug-in for each MPI that is installed, beside the program. They are found by pkg-config, since
# FindMPI knows only one at a time.
function(caravan_mpi_plugin name package)
  # Installing that MPI later makes the build configure itself again.
  pkg_get_variable(search_path pkg-config pc_path)
  string(REPLACE ":" "/${package}.pc;" candidates "${search_path}/${package}.pc")
  file(GLOB unused CONFIGURE_DEPENDS ${candidates})

  pkg_check_modules(${name} QUIET IMPORTED_TARGET ${package})
  if(NOT ${name}_FOUND)
    message(STATUS "No plug-in for ${name}: pkg-config does not know ${package}")
    return()
  endif()
  set(target caravan-mpi-${name})
  add_library(${target} MODULE src/comm/mpi/plugin/main.cpp)
  target_include_directories(${target} PRIVATE src)
  target_compile_definitions(${target} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(${target} PRIVATE PkgConfig::${name})
  set_target_properties(${target} PROPERTIES PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(caravan ${target})
  install(TARGETS ${target} LIBRARY DESTINATION lib/caravan COMPONENT program)
endfunction()

if(NOT CMAKE_UNITY_BUILD)
  caravan_mpi_plugin(openmpi ompi-c)
  caravan_mpi_plugin(mpich mpich)
endif()
