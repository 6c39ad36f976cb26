// Matrix products: small ones on our own kernels, and the rest on cuBLASLt.
#include <algorithm>
#include <bit>

#include "gpu/lowering.h"
#include "runtime/core/error.h"

namespace troupe::gpu {
namespace {

constexpr const char* kPlanning = "planning a matrix product";
/// What NVIDIA recommends for Hopper. Only what the chosen algorithm needs is allocated.
constexpr uint64_t kMaxWorkspaceBytes = uint64_t{32} << 20U;

using Description = Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy>;
using MatrixLayout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
using Preference = Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy>;

/// `type` is a matrix, or a batch of matrices. cuBLASLt is column-major, so it sees a row-major
/// matrix as its transpose.
MatrixLayout layout_of(const TensorType& type, int32_t batch_count) {
  auto layout = create<MatrixLayout>(kPlanning, cublasLtMatrixLayoutCreate,
                                     type.dtype == DType::bf16 ? CUDA_R_16BF : CUDA_R_32F,
                                     type.columns(), type.rows() / batch_count, type.columns());
  const auto set_attribute = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
    check(cublasLtMatrixLayoutSetAttribute(layout.get(), name, &value, sizeof value), kPlanning);
  };
  if (batch_count > 1) {
    set_attribute(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch_count);
    set_attribute(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{type.size() / batch_count});
  }
  return layout;
}

uint32_t alignment_of(const void* address) {
  return 1U << std::min(std::countr_zero(reinterpret_cast<uintptr_t>(address)), 8);
}

/// y = a * b, which cuBLASLt computes as y' = b' * a'. Its bias then runs along the rows of y.
class LibraryMatMul {
 public:
  LibraryMatMul(Lowering& to, const Node& node, const MatMul& op, Elements y, int batch_count = 1)
      : handle_(to.device().cublas()),
        a_(to.read(node.inputs[0]).data),
        b_(to.read(node.inputs[1]).data),
        y_(to.write(y).data),
        a_layout_(layout_of(to.type(node.inputs[0]), batch_count)),
        b_layout_(layout_of(to.type(node.inputs[1]), batch_count)),
        y_layout_(layout_of(to.type(node.outputs[0]), batch_count)),
        description_(create<Description>(kPlanning, cublasLtMatmulDescCreate,
                                         y.dtype == DType::f32 && to.allows_tf32()
                                             ? CUBLAS_COMPUTE_32F_FAST_TF32
                                             : CUBLAS_COMPUTE_32F,
                                         CUDA_R_32F)) {
    set(CUBLASLT_MATMUL_DESC_TRANSA, op.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, op.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N);
  }

  /// `bias` has the type of y.
  void fuse(const void* bias, bool has_relu) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE,
        has_relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  }

  /// Takes the heuristic's first answer. Timing several could choose differently in each process.
  void choose_algorithm(Lowering& to) {
    const auto preference = create<Preference>(kPlanning, cublasLtMatmulPreferenceCreate);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      check(cublasLtMatmulPreferenceSetAttribute(preference.get(), name, &value, sizeof value),
            kPlanning);
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMaxWorkspaceBytes);
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(b_));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(a_));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(y_));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(y_));
    int found = 0;
    check(cublasLtMatmulAlgoGetHeuristic(handle_, description_.get(), b_layout_.get(),
                                         a_layout_.get(), y_layout_.get(), y_layout_.get(),
                                         preference.get(), 1, &choice_, &found),
          kPlanning);
    if (found == 0) throw RunError("cuBLASLt has no algorithm for a matrix product of this model");
    workspace_ = to.scratch(DType::u8, static_cast<int64_t>(choice_.workspaceSize)).data;
  }

  void run(cudaStream_t stream) const {
    const float one = 1;
    const float zero = 0;
    check(cublasLtMatmul(handle_, description_.get(), &one, b_, b_layout_.get(), a_,
                         a_layout_.get(), &zero, y_, y_layout_.get(), y_, y_layout_.get(),
                         &choice_.algo, workspace_, choice_.workspaceSize, stream),
          "multiplying matrices");
  }

 private:
  template <class T>
  void set(cublasLtMatmulDescAttributes_t name, T value) {
    check(cublasLtMatmulDescSetAttribute(description_.get(), name, static_cast<void*>(&value),
                                         sizeof(T)),
          kPlanning);
  }

  cublasLtHandle_t handle_;
  const void* a_;
  const void* b_;
  void* y_;
  MatrixLayout a_layout_;
  MatrixLayout b_layout_;
  MatrixLayout y_layout_;
  Description description_;
  cublasLtMatmulHeuristicResult_t choice_{};
  void* workspace_ = nullptr;
};

/// The bias of `node` in the type of its result, as cuBLASLt wants it.
Elements library_bias(Lowering& to, const Node& node) {
  const TensorType& y = to.type(node.outputs[0]);
  const Elements bias = to.read(node.inputs[2]);
  if (y.dtype == bias.dtype) return bias;
  const Elements narrow = to.scratch(y.dtype, y.columns());
  to.add(Pointwise{.count = y.columns(), .from = bias, .sink = {to.write(narrow)}});
  return to.read(narrow);
}

void add_library_matmul(Lowering& to, const Node& node, const MatMul& op) {
  const Elements bias = node.inputs.size() > 2 ? library_bias(to, node) : Elements{};
  Sink rest = to.sink(node);
  const auto call = std::make_shared<LibraryMatMul>(to, node, op, rest.to);
  if (bias.data != nullptr) {
    const bool has_relu = rest.activation == Activation::relu;
    call->fuse(bias.data, has_relu);
    rest.bias = nullptr;
    if (has_relu) rest.activation = Activation::identity;
  }
  call->choose_algorithm(to);
  to.add_library_call([call](cudaStream_t stream) { call->run(stream); });
  to.add_rest_of(rest, to.type(node.outputs[0]).size());
}

}  // namespace

void lower(Lowering& to, const Node& node, const MatMul& op) {
  const TensorType& y = to.type(node.outputs[0]);
  const MatMulShape shape{y.rows(), y.columns(), to.type(node.inputs[0]).size() / y.rows(),
                          op.transpose_a, op.transpose_b};
  if (to.device().uses_own_kernels() && suits_product(shape)) {
    to.add_product({.dtype = y.dtype,
                    .left = {to.read(node.inputs[0]).data},
                    .right = {to.read(node.inputs[1]).data},
                    .sink = to.sink(node)},
                   plan_matmul(shape));
  } else {
    add_library_matmul(to, node, op);
  }
}

void lower(Lowering& to, const Node& node, const BatchMatMul& op) {
  // A smaller extent underuses cuBLASLt's smallest tile.
  constexpr int kMinLibraryExtent = 8;
  // cuBLASLt maps the batch to a grid axis of 16 bits.
  constexpr int kMaxLibraryBatchCount = 65'535;
  const auto get_extent = [&](Value value, int axis) {
    return static_cast<int>(to.type(value).shape[axis]);
  };
  const Value y = node.outputs[0];
  const int batch_count = get_extent(y, 0);
  const int rows = get_extent(y, 1);
  const int columns = get_extent(y, 2);
  const int depth = get_extent(node.inputs[0], op.transpose_a ? 1 : 2);
  if (std::min({rows, columns, depth}) < kMinLibraryExtent || batch_count > kMaxLibraryBatchCount) {
    return to.add(SmallProducts{batch_count, rows, columns, depth, op.transpose_a, op.transpose_b,
                                to.read(node.inputs[0]), to.read(node.inputs[1]), to.write(y)});
  }
  const auto call = std::make_shared<LibraryMatMul>(
      to, node, MatMul{op.transpose_a, op.transpose_b}, to.write(y), batch_count);
  call->choose_algorithm(to);
  to.add_library_call([call](cudaStream_t stream) { call->run(stream); });
}

}  // namespace troupe::gpu
