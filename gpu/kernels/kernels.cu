// One translation unit for all kernels but the sort: nvcc parses the headers anew for each
// architecture, and that takes longer than compiling the kernels.
#include "gpu/kernels/batch_norm.cuh"
#include "gpu/kernels/elementwise.cuh"
#include "gpu/kernels/elementwise_program.cuh"
#include "gpu/kernels/images.cuh"
#include "gpu/kernels/product.cuh"
#include "gpu/kernels/reduce_slabs.cuh"
#include "gpu/kernels/reductions.cuh"
#include "gpu/kernels/take.cuh"
#include "gpu/kernels/vectors.cuh"
