# Builds the files of web/ into the server, as `web_page_files`.
set(web_type.html "text/html; charset=utf-8")
set(web_type.css "text/css; charset=utf-8")
set(web_type.js "text/javascript; charset=utf-8")
set(web_type.svg "image/svg+xml")

file(GLOB web_files CONFIGURE_DEPENDS web/*.html web/*.css web/*.js web/*.svg)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${web_files})

set(web_rows "")
foreach(file IN LISTS web_files)
  cmake_path(GET file FILENAME name)
  cmake_path(GET file EXTENSION LAST_ONLY extension)
  if(name STREQUAL "index.html")
    set(name "")
  endif()
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND web_rows "    {\"/${name}\", \"${web_type${extension}}\", \"${bytes}\"},\n")
endforeach()

set(web_source ${PROJECT_BINARY_DIR}/generated/web_page_files.cpp)
file(CONFIGURE OUTPUT ${web_source} @ONLY CONTENT [[
// Written by cmake/web.cmake.
#include "server/web_page.h"

std::vector<caravan::StaticFile> caravan::web_page_files() {
  return {
@web_rows@  };
}
]])
target_sources(caravan_server PRIVATE ${web_source})
# By itself, so that a change to the page compiles nothing else.
set_source_files_properties(${web_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
