# libcaravan.a: the program's own objects, up to the folder `library`, in one archive.
target_include_directories(caravan_library PUBLIC include)

get_directory_property(folders BUILDSYSTEM_TARGETS)
list(FILTER folders INCLUDE REGEX "^caravan_")
list(FIND folders caravan_library last)
math(EXPR count "${last} + 1")
list(SUBLIST folders 0 ${count} folders)
list(TRANSFORM folders REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)

add_library(libcaravan STATIC EXCLUDE_FROM_ALL ${objects})
add_dependencies(libcaravan ${folders})
set_target_properties(libcaravan PROPERTIES OUTPUT_NAME caravan LINKER_LANGUAGE CXX)

include(CMakePackageConfigHelpers)
configure_file(cmake/caravan-config.cmake.in caravan-config.cmake @ONLY)
write_basic_package_version_file(caravan-config-version.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS libcaravan ARCHIVE DESTINATION lib COMPONENT library)
install(DIRECTORY include/caravan DESTINATION include COMPONENT library)
install(FILES ${PROJECT_BINARY_DIR}/caravan-config.cmake
              ${PROJECT_BINARY_DIR}/caravan-config-version.cmake
        DESTINATION lib/cmake/caravan COMPONENT library)
install(DIRECTORY examples DESTINATION share/doc/caravan COMPONENT library)

if(CARAVAN_TESTS AND NOT CMAKE_UNITY_BUILD)
  add_executable(ask examples/ask/main.cpp)
  target_link_libraries(ask PRIVATE caravan_library)
endif()
