# Boost.Beast is headers alone and the same on every processor, so this machine's also serve a
# cross-build. The link keeps this machine's other headers out of that.
find_path(CARAVAN_BOOST_HEADERS boost/beast/http/parser.hpp REQUIRED NO_CMAKE_FIND_ROOT_PATH)
set(boost_headers ${CARAVAN_BOOST_HEADERS})
if(CMAKE_CROSSCOMPILING)
  set(boost_headers ${PROJECT_BINARY_DIR}/boost-headers)
  file(MAKE_DIRECTORY ${boost_headers})
  file(CREATE_LINK ${CARAVAN_BOOST_HEADERS}/boost ${boost_headers}/boost SYMBOLIC)
endif()
target_include_directories(caravan_server SYSTEM PRIVATE ${boost_headers})

# Most of these files build JSON, which is several times quicker to compile once for all.
set_target_properties(caravan_server PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(caravan_server PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
set_source_files_properties(src/server/http/request_parser.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON)
