option(TROUPE_CUDA "Build the CUDA backend if nvcc is present" ON)
if(NOT TROUPE_CUDA)
  return()
endif()

include(../cmake/Cuda.cmake)
if(NOT CMAKE_CUDA_COMPILER_LOADED)
  message(STATUS "nvcc was not found: building without the CUDA backend")
  return()
endif()

troupe_library(gpu
  SOURCES
    check.cpp cuda_program.cpp cudnn_conv.cpp cudnn_descriptors.cpp device.cpp lower_batch_norm.cpp
    lower_conv.cpp lower_elementwise.cpp lower_matmul.cpp lower_simple_ops.cpp lower_tensor_ops.cpp
    lowering.cpp memory.cpp product_plan.cpp steps.cpp kernels/kernels.cu kernels/sort_indices.cu
  PUBLIC troupe_graph CUDA::cudart_static CUDA::cublasLt ${cudnn_LIBRARY})
target_include_directories(troupe_gpu SYSTEM PUBLIC ${cudnn_INCLUDE_DIR})
# Kernels call the standard library's constexpr functions.
target_compile_options(troupe_gpu PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>
  $<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${TROUPE_WERROR}>>:--Werror=all-warnings>)
set_target_properties(troupe_gpu PROPERTIES CUDA_VISIBILITY_PRESET hidden)
set_source_files_properties(kernels/sort_indices.cu PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(troupe_cuda MODULE module.cpp)
target_link_libraries(troupe_cuda PRIVATE troupe_gpu)
target_link_options(troupe_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
set_target_properties(troupe_cuda PROPERTIES
  TROUPE_LOADER_DEFINITIONS
    "TROUPE_CUDA_MODULE=\"libtroupe_cuda.so\";TROUPE_CUDNN_LIBRARY=\"libcudnn.so.9\";TROUPE_CUBLASLT_LIBRARY=\"libcublasLt.so.${CUDAToolkit_VERSION_MAJOR}\"")
