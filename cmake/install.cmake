# The component `program`, but for the MPI plug-ins; and the target that builds all components.
install(TARGETS caravan RUNTIME DESTINATION bin COMPONENT program)
install(FILES LICENSE README.md DESTINATION share/doc/caravan COMPONENT program)
install(DIRECTORY docs DESTINATION share/doc/caravan COMPONENT program)
add_custom_target(installable)
add_dependencies(installable caravan libcaravan)

set(CARAVAN_NATIVE_PROGRAM "" CACHE FILEPATH "For a cross-build: a caravan that runs here")
# Installs what the program prints when it is given the remaining arguments.
function(caravan_install_output path)
  if(NOT CMAKE_CROSSCOMPILING)
    set(program $<TARGET_FILE:caravan>)
  elseif(CARAVAN_NATIVE_PROGRAM)
    set(program ${CARAVAN_NATIVE_PROGRAM})
  else()
    return()
  endif()
  set(output ${PROJECT_BINARY_DIR}/generated/${path})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/${folder})
  add_custom_command(OUTPUT ${output} DEPENDS ${program} VERBATIM
                     COMMAND env CARAVAN_MPI=off ${program} ${ARGN} > ${output})
  target_sources(installable PRIVATE ${output})
  install(FILES ${output} DESTINATION ${folder} COMPONENT program)
endfunction()

caravan_install_output(share/man/man1/caravan.1 manual)
caravan_install_output(share/bash-completion/completions/caravan completions bash)
caravan_install_output(share/zsh/site-functions/_caravan completions zsh)
caravan_install_output(share/fish/vendor_completions.d/caravan.fish completions fish)

# The prefix is known only when installing.
install(CODE "set(unit_source \"${PROJECT_SOURCE_DIR}/deploy/systemd/caravan-worker.service\")"
        CODE [[
  set(unit "${CMAKE_INSTALL_PREFIX}/lib/systemd/system/caravan-worker.service")
  file(INSTALL "${unit_source}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/systemd/system")
  file(READ "${unit_source}" text)
  string(REPLACE "=/usr/local/bin/caravan" "=\"${CMAKE_INSTALL_PREFIX}/bin/caravan\"" text "${text}")
  file(WRITE "$ENV{DESTDIR}${unit}" "${text}")
]] COMPONENT program)

# Off the PATH, since the other engines may be installed too.
set(links ${PROJECT_BINARY_DIR}/generated/compat)
file(MAKE_DIRECTORY ${links})
foreach(name dllama dllama-api llama-cli llama-server mlc_chat_cli aphrodite)
  file(CREATE_LINK ../../../bin/caravan ${links}/${name} SYMBOLIC)
  install(FILES ${links}/${name} DESTINATION lib/caravan/compat COMPONENT program)
endforeach()
