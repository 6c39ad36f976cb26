troupe_library(devices
  SOURCES cuda_module.cpp
  PUBLIC troupe_graph
  PRIVATE ${CMAKE_DL_LIBS})

if(TARGET troupe_cuda)
  set_source_files_properties(cuda_module.cpp PROPERTIES
    COMPILE_DEFINITIONS "$<TARGET_PROPERTY:troupe_cuda,TROUPE_LOADER_DEFINITIONS>")
endif()
