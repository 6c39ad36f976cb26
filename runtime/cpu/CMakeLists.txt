troupe_library(cpu
  SOURCES
    batch_norm.cpp chain.cpp cpu_backend.cpp elementwise.cpp gather_images.cpp loss.cpp matmul.cpp
    onednn_conv.cpp pool.cpp pooled_conv.cpp pooled_conv_input_grad.cpp pooled_conv_weight_grad.cpp
    product_loss.cpp program.cpp reduce.cpp sieve.cpp simd/routines.cpp slab_ops.cpp
    strided_ops.cpp target.cpp team.cpp thin_product.cpp update.cpp vectors.cpp window_runs.cpp
    winograd_conv.cpp
  PUBLIC troupe_graph
  PRIVATE hwy::hwy onednn OpenMP::OpenMP_CXX)

target_compile_options(troupe_cpu PRIVATE ${troupe_loop_options})
# These have loops for the compiler to vectorise.
set_source_files_properties(
  batch_norm.cpp chain.cpp elementwise.cpp gather_images.cpp loss.cpp pool.cpp
  pooled_conv_weight_grad.cpp reduce.cpp sieve.cpp slab_ops.cpp strided_ops.cpp thin_product.cpp
  update.cpp vectors.cpp
  PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
set_source_files_properties(simd/routines.cpp
  PROPERTIES COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL)")
