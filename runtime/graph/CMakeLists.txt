troupe_library(graph
  SOURCES
    chains.cpp clamped_norms.cpp fusion.cpp gradient.cpp graph.cpp memory_plan.cpp strided.cpp
    ops/batch_norm.cpp ops/conv.cpp ops/elementwise.cpp ops/gather_images.cpp ops/loss.cpp
    ops/map.cpp ops/matmul.cpp ops/pool.cpp ops/reduce.cpp ops/vectors.cpp ops/views.cpp ops/window.cpp
    reference/elementwise_kernels.cpp reference/image_kernels.cpp reference/interpreter.cpp
    reference/matrix_kernels.cpp reference/reference_backend.cpp reference/tensor_kernels.cpp
    reference/vector_kernels.cpp
  PUBLIC troupe_core)
