#pragma once

#include "gpu/kernels/elementwise.cuh"

namespace troupe::gpu {

using ThreadIndices = int[kElementsPerThread];
using ThreadValues = float[kElementsPerThread];
static_assert(sizeof(ThreadValues) == sizeof(float4));

__device__ inline void map_indices(const IndexMap& map,
                                   const int64_t (&elements)[kElementsPerThread],
                                   ThreadIndices& indices) {
  uint32_t quotients[kElementsPerThread];
  for (int i = 0; i < kElementsPerThread; ++i) {
    quotients[i] = static_cast<uint32_t>(elements[i]);
    indices[i] = map.offset;
  }
  for (int axis = 0; axis + 1 < map.rank; ++axis) {
    for (int i = 0; i < kElementsPerThread; ++i) {
      indices[i] += quotients[i] % map.extents[axis] * map.steps[axis];
      quotients[i] /= map.extents[axis];
    }
  }
  for (int i = 0; i < kElementsPerThread; ++i) {
    indices[i] += quotients[i] * map.steps[map.rank - 1];
    if (elements[i] == kNowhere) indices[i] = kNowhere;
  }
}

__device__ __noinline__ float apply_any_function(Function function, float a, float b, float c) {
  return formula::apply(function, a, b, c);
}

/// The common functions get a loop without a call or a switch in it.
template <Function... kCommon>
__device__ void apply_function(Function function, const ThreadValues (&x)[3], ThreadValues& y) {
  const auto try_function = [&](Function candidate) {
    if (function != candidate) return false;
    for (int i = 0; i < kElementsPerThread; ++i)
      y[i] = formula::apply(candidate, x[0][i], x[1][i], x[2][i]);
    return true;
  };
  if ((try_function(kCommon) || ...)) return;
  for (int i = 0; i < kElementsPerThread; ++i)
    y[i] = apply_any_function(function, x[0][i], x[1][i], x[2][i]);
}

__device__ inline void execute_instruction(const ElementwiseProgram::Instruction& instruction,
                                           const ThreadValues (&x)[3], ThreadValues& y) {
  using Opcode = ElementwiseProgram::Opcode;
  if (instruction.opcode == Opcode::function) {
    using F = Function;
    return apply_function<F::multiply, F::add, F::subtract, F::identity, F::clamp, F::inside>(
        instruction.function, x, y);
  }
  for (int i = 0; i < kElementsPerThread; ++i) {
    y[i] = instruction.opcode == Opcode::activation
               ? any_activation(instruction.activation, x[0][i])
               : x[0][i] * any_slope(instruction.activation, x[1][i]);
  }
}

__global__ void run_elementwise_program(const __grid_constant__ ElementwiseProgram program) {
  extern __shared__ float4 results[];  // [instruction, thread]
  int64_t elements[kElementsPerThread];
  share_of(program.element_count, elements);
  for (int index = 0; index < program.instruction_count; ++index) {
    const ElementwiseProgram::Instruction& instruction = program.instructions[index];
    ThreadIndices indices;
    ThreadValues x[3] = {};
#pragma unroll
    for (int k = 0; k < 3; ++k) {
      if (k >= instruction.operand_count) break;
      const ElementwiseProgram::Operand& operand = instruction.operands[k];
      if (operand.tensor.data != nullptr) {
        map_indices(operand.index_map, elements, indices);
        load(operand.tensor, indices, x[k]);
      } else {
        const float4 result = results[operand.instruction_index * kBlockThreads + threadIdx.x];
        memcpy(x[k], &result, sizeof result);
      }
    }
    ThreadValues y;
    execute_instruction(instruction, x, y);
    if (instruction.result.data != nullptr) {
      map_indices(instruction.result_index_map, elements, indices);
      store(instruction.result, indices, y);
    }
    if (index + 1 == program.instruction_count) return;
    if (instruction.result.dtype == DType::bf16) {
      for (float& value : y) value = float(BFloat16(value));
    }
    results[index * kBlockThreads + threadIdx.x] = {y[0], y[1], y[2], y[3]};
  }
}

void launch(const ElementwiseProgram& job, cudaStream_t stream) {
  Grid grid = grid_of(ceil_div(job.element_count, kElementsPerThread));
  grid.shared_bytes = (job.instruction_count - 1) * kBlockThreads * sizeof(float4);
  start(run_elementwise_program, grid, stream, job);
}

}  // namespace troupe::gpu
