# The compiler, the language standard, and the tools that speed up a rebuild.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Troupe needs GCC 16 or later, but ${CMAKE_CXX_COMPILER} is "
    "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. README.md says where to get it. "
    "Then configure again with --fresh, and with CC and CXX set to that compiler.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# Troupe has no modules, and the scan would preprocess every source a second time.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# Most of a file's compile time goes into the headers that its neighbours include too.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

# Sets `result` to the real path of the runtime library that the compiler links to.
function(troupe_find_gcc_library result soname)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${soname}
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT IS_ABSOLUTE "${path}")
    message(FATAL_ERROR "${CMAKE_CXX_COMPILER} has no ${soname}.")
  endif()
  file(REAL_PATH ${path} path)
  set(${result} ${path} PARENT_SCOPE)
endfunction()

# The loader does not search a GCC that is installed beside the system's.
foreach(library IN ITEMS libstdc++.so.6 libgomp.so.1)
  troupe_find_gcc_library(library_path ${library})
  cmake_path(GET library_path PARENT_PATH library_directory)
  if(NOT library_directory MATCHES "^(/usr)?/lib(64|/${CMAKE_LIBRARY_ARCHITECTURE})?$")
    list(APPEND CMAKE_BUILD_RPATH ${library_directory})
  endif()
endforeach()

# A project that fetches Troupe chooses its own launcher and linker.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

include(CheckLinkerFlag)
foreach(linker IN ITEMS mold lld)
  if(DEFINED CMAKE_LINKER_TYPE)
    break()
  endif()
  check_linker_flag(CXX -fuse-ld=${linker} TROUPE_HAS_${linker})
  if(TROUPE_HAS_${linker})
    string(TOUPPER ${linker} CMAKE_LINKER_TYPE)
  endif()
endforeach()
