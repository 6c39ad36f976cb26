# Installs GCC's runtime libraries in lib/troupe, since the host's may be older than the compiler.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/gcc-runtime)
foreach(library IN ITEMS libstdc++.so.6 libgcc_s.so.1 libgomp.so.1)
  troupe_find_gcc_library(original ${library})
  set(stripped ${PROJECT_BINARY_DIR}/gcc-runtime/${library})
  add_custom_command(OUTPUT ${stripped} DEPENDS ${original}
    COMMAND ${CMAKE_STRIP} -o ${stripped} ${original})
  list(APPEND gcc_runtime_files ${stripped})
endforeach()
add_custom_target(troupe_gcc_runtime DEPENDS ${gcc_runtime_files})
add_dependencies(troupe troupe_gcc_runtime)
install(FILES ${gcc_runtime_files} DESTINATION lib/troupe)

set_target_properties(troupe PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../lib/troupe")
set_target_properties(troupe_library PROPERTIES INSTALL_RPATH "$ORIGIN/troupe")

# A process has one libstdc++, which its executable's search path selects. So a user's program must
# use ours, unless a newer GCC builds it.
set(is_newer_gcc "$<AND:$<CXX_COMPILER_ID:GNU>,\
$<VERSION_GREATER:$<CXX_COMPILER_VERSION>,${CMAKE_CXX_COMPILER_VERSION}>>")
target_link_options(troupe_library INTERFACE "$<INSTALL_INTERFACE:$<$<NOT:${is_newer_gcc}>:\
LINKER:-rpath=$<INSTALL_PREFIX>/lib/troupe>>")
target_link_libraries(troupe_library INTERFACE
  "$<INSTALL_INTERFACE:$<$<NOT:${is_newer_gcc}>:$<INSTALL_PREFIX>/lib/troupe/libstdc++.so.6>>")
