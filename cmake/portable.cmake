# The program of the packages: the same objects, linked to suit other distributions. It holds the
# C++ runtime and the libraries whose file names change from release to release, and looks for the
# rest in ../lib/caravan first, where a tarball has them.
find_library(CARAVAN_STATIC_UTF8PROC libutf8proc.a)
if(NOT CARAVAN_STATIC_UTF8PROC)
  return()
endif()

add_executable(caravan-portable EXCLUDE_FROM_ALL src/cli/main.cpp
               deploy/portable/fmt.cpp deploy/portable/glibc.cpp)
target_link_libraries(caravan-portable PRIVATE
                      -Wl,--whole-archive ${CARAVAN_STATIC_UTF8PROC} -Wl,--no-whole-archive
                      caravan_cli)
target_link_options(caravan-portable PRIVATE -s -static-libstdc++ -static-libgcc
                    LINKER:--as-needed,--exclude-libs,ALL,-z,now
                    LINKER:--wrap=arc4random,--wrap=_dl_find_object
                    # Unlike RUNPATH, RPATH also serves the libraries' own needs.
                    LINKER:--disable-new-dtags)
set_target_properties(caravan-portable PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH "$ORIGIN/../lib/caravan")
