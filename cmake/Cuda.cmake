# Enables CUDA and finds cuDNN, if nvcc is present. A toolkit that cannot build the backend is an
# error, since its user would otherwise get a program that ignores the GPU.
function(troupe_fail_cuda_setup)
  message(FATAL_ERROR "The CUDA backend cannot be built: " ${ARGV}
    "\nTo build without it, configure with -DTROUPE_CUDA=OFF, which ./dev reads from "
    "TROUPE_CMAKE_OPTIONS.")
endfunction()

if(DEFINED ENV{CUDACXX} AND NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER $ENV{CUDACXX})
endif()
find_program(CMAKE_CUDA_COMPILER nvcc
  HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_PATH
  PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(NOT CMAKE_CUDA_COMPILER)
  return()
endif()

execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --version OUTPUT_VARIABLE nvcc_output)
if(NOT nvcc_output MATCHES "release ([0-9.]+)" OR CMAKE_MATCH_1 VERSION_LESS 13)
  troupe_fail_cuda_setup("it needs CUDA 13, but `${CMAKE_CUDA_COMPILER} --version` prints:\n"
    "${nvcc_output}")
endif()

# nvcc 13.0 accepts host compilers up to GCC 15.
if(DEFINED ENV{CUDAHOSTCXX})
  set(CMAKE_CUDA_HOST_COMPILER $ENV{CUDAHOSTCXX})
endif()
find_program(CMAKE_CUDA_HOST_COMPILER NAMES g++-15 g++-14 g++-13 g++-12 g++)

# enable_language() would stop at a failure with a message of its own.
if(NOT TROUPE_CHECKED_NVCC STREQUAL "${CMAKE_CUDA_COMPILER} ${CMAKE_CUDA_HOST_COMPILER}")
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/probe.cu "__global__ void probe() {}\n")
  execute_process(
    COMMAND ${CMAKE_CUDA_COMPILER} -ccbin ${CMAKE_CUDA_HOST_COMPILER} -std=c++20 -c probe.cu
    WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
    RESULT_VARIABLE nvcc_status OUTPUT_VARIABLE nvcc_output ERROR_VARIABLE nvcc_output)
  if(NOT nvcc_status EQUAL 0)
    string(SUBSTRING "${nvcc_output}" 0 2000 nvcc_output)
    troupe_fail_cuda_setup("${CMAKE_CUDA_COMPILER} fails with the host compiler "
      "${CMAKE_CUDA_HOST_COMPILER}. Set CMAKE_CUDA_HOST_COMPILER to a GCC that it supports.\n"
      "${nvcc_output}")
  endif()
  set(TROUPE_CHECKED_NVCC "${CMAKE_CUDA_COMPILER} ${CMAKE_CUDA_HOST_COMPILER}" CACHE INTERNAL "")
endif()

# nvcc has no later standard, so the headers that kernels include must stay C++20.
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
# The driver compiles the PTX for other GPUs. That for 8.0 has the tensor-core instructions.
set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-virtual 90-real)
enable_language(CUDA)

find_package(CUDAToolkit QUIET)
if(NOT TARGET CUDA::cudart_static OR NOT TARGET CUDA::cublasLt)
  troupe_fail_cuda_setup("the toolkit of ${CMAKE_CUDA_COMPILER} has no libcudart_static.a or no "
    "libcublasLt.so.")
endif()

# CUDAToolkit_LIBRARY_DIR follows libcudart.so, which may be a link outside the toolkit.
get_target_property(cublaslt_path CUDA::cublasLt IMPORTED_LOCATION)
file(REAL_PATH ${cublaslt_path} cublaslt_path)
cmake_path(GET cublaslt_path PARENT_PATH cuda_library_directory)
find_path(cudnn_INCLUDE_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(cudnn_LIBRARY libcudnn.so.9 HINTS ${cuda_library_directory})
if(NOT cudnn_INCLUDE_DIR)
  troupe_fail_cuda_setup("cudnn.h was not found. Install cuDNN 9, or set cudnn_INCLUDE_DIR.")
endif()
if(NOT cudnn_LIBRARY)
  troupe_fail_cuda_setup("libcudnn.so.9 was not found. Install cuDNN 9, or set cudnn_LIBRARY.")
endif()
