#include <cstring>
#include <mutex>
#include <oneapi/dnnl/dnnl.hpp>
#include <tuple>

#include "runtime/cpu/winograd_conv.h"

// Convolutions that no max pool follows. Images stay NHWC; the weights are reordered in each call
// to whatever layout the primitive likes.
namespace troupe::cpu {
namespace {

using Desc = dnnl::memory::desc;
using Dims = dnnl::memory::dims;
using Tag = dnnl::memory::format_tag;

constexpr auto kDirect = dnnl::algorithm::convolution_direct;

dnnl::memory::data_type element_type(const TensorType& type) {
  return type.dtype == DType::bf16 ? dnnl::memory::data_type::bf16 : dnnl::memory::data_type::f32;
}

Desc images_desc(const TensorType& type) {
  const Shape& s = type.shape;
  return {{s[0], s[3], s[1], s[2]}, element_type(type), Tag::nhwc};
}

Desc weights_desc(const TensorType& type, int64_t groups, bool is_plain) {
  const Shape& s = type.shape;
  if (groups == 1)
    return {{s[3], s[2], s[0], s[1]}, element_type(type), is_plain ? Tag::hwio : Tag::any};
  return {{groups, s[3] / groups, s[2], s[0], s[1]},
          element_type(type),
          is_plain ? Tag::hwigo : Tag::any};
}

/// A primitive that owns its scratchpad may run only on the thread that made it.
dnnl::primitive_attr with_our_scratchpad() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

/// oneDNN 2.6 plans convolutions in static variables (`brg_blocking_t`). Two threads that plan at
/// once can get kernels that give wrong results.
std::mutex planning;

/// One convolution, in oneDNN's terms. Primitives are made only while one exists.
struct Convolution {
  Convolution(const Window& sliding, const TensorType& in, const TensorType& filters,
              const TensorType& out)
      : window(sliding),
        x(images_desc(in)),
        plain_weights(weights_desc(filters, conv_groups(in, filters), true)),
        any_weights(weights_desc(filters, conv_groups(in, filters), false)),
        y(images_desc(out)) {}

  /// oneDNN 2 takes the same arguments as oneDNN 3, but in two steps.
  template <class Primitive, class... Leading>
  auto describe(const std::tuple<Leading...>& arguments, const auto&... hint) const {
    const Dims strides{window.rows.stride, window.columns.stride};
    const Dims before{window.rows.pad_before, window.columns.pad_before};
    const Dims after{window.rows.pad_after, window.columns.pad_after};
    const dnnl::primitive_attr attributes = with_our_scratchpad();
#if DNNL_VERSION_MAJOR >= 3
    auto description = std::make_from_tuple<typename Primitive::primitive_desc>(std::tuple_cat(
        std::tie(engine), arguments, std::tie(strides, before, after, hint..., attributes)));
#else
    const auto operation = std::make_from_tuple<typename Primitive::desc>(
        std::tuple_cat(arguments, std::tie(strides, before, after)));
    typename Primitive::primitive_desc description(operation, attributes, engine, hint...);
#endif
    // oneDNN 2.6's kernels for 1x1 windows write past their scratchpad if there is a stride, and
    // give wrong bf16 gradients for an odd number of filters.
    while (std::strstr(description.impl_info_str(), "1x1") != nullptr) {
      if (!description.next_impl()) throw std::runtime_error("oneDNN lacks a general convolution");
    }
    return description;
  }

  dnnl::convolution_forward::primitive_desc forward(const Desc& bias = {}) const {
    return describe<dnnl::convolution_forward>(
        std::tuple(dnnl::prop_kind::forward_training, kDirect, x, any_weights, bias, y));
  }

  template <class Primitive>
  typename Primitive::primitive_desc backward() const {
    return describe<Primitive>(std::tuple(kDirect, x, any_weights, y), forward());
  }

  dnnl::reorder::primitive_desc reorder(const Desc& from, const Desc& to) const {
    return {engine, from, engine, to, with_our_scratchpad()};
  }

  std::lock_guard<std::mutex> lock{planning};
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  Window window;
  Desc x;
  Desc plain_weights;
  Desc any_weights;
  Desc y;
};

/// A primitive that is given the addresses of its arguments anew in each call.
class Runner {
 public:
  Runner(Site& site, const dnnl::engine& engine, const dnnl::primitive_desc_base& description,
         const std::vector<int>& roles)
      : primitive_(description.get()),
        stream_(engine),
        scratchpad_(site.reserve<std::byte>(description.scratchpad_desc().get_size())) {
    const auto add = [&](int role) {
      memories_.emplace_back(description.query_md(dnnl::query::exec_arg_md, role), engine, nullptr);
      arguments_.push_back({role, memories_.back().get()});
    };
    for (const int role : roles) add(role);
    add(DNNL_ARG_SCRATCHPAD);
  }

  /// Takes an address for each role, and ignores any more.
  void run(const Call& call, std::initializer_list<std::byte*> addresses) const {
    for (size_t i = 0; i + 1 < memories_.size(); ++i) {
      memories_[i].set_data_handle(addresses.begin()[i]);
    }
    memories_.back().set_data_handle(call.at(scratchpad_));
    // The C++ wrapper of this call allocates.
    dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive_.get(), stream_.get(),
                                                   arguments_.size(), arguments_.data()),
                            "oneDNN could not run a convolution");
  }

 private:
  dnnl::primitive primitive_;
  dnnl::stream stream_;
  Scratch<std::byte> scratchpad_;
  std::vector<dnnl::memory> memories_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

/// A 1x1 window without a stride multiplies the matrix of all pixels by the weights.
bool is_matrix_product(const Window& window, const TensorType& x, const TensorType& weights) {
  return window == Window{} && conv_groups(x, weights) == 1;
}

Runner reorderer(Site& site, const Convolution& conv, const Desc& from, const Desc& to) {
  return {site, conv.engine, conv.reorder(from, to), {DNNL_ARG_FROM, DNNL_ARG_TO}};
}

/// A kernel whose primitive has the roles: first input, weights, output, and maybe bias.
Kernel reading_weights(Site& site, const Convolution& conv,
                       const dnnl::primitive_desc_base& description,
                       const std::vector<int>& roles) {
  const Desc layout = description.weights_desc(0);
  return [weights = site.reserve<std::byte>(layout.get_size()),
          reorder = reorderer(site, conv, conv.plain_weights, layout),
          convolve = Runner(site, conv.engine, description, roles)](const Call& call) {
    reorder.run(call, {call.inputs[1], call.at(weights)});
    convolve.run(call, {call.inputs[0], call.at(weights), call.outputs[0], call.inputs.back()});
  };
}

}  // namespace

Kernel plan(const Conv& op, Site& site) {
  if (is_matrix_product(op.window, site.in(0), site.in(1))) return plan(MatMul{}, site);
  if (auto kernel = plan_winograd(op, site)) return *kernel;
  const Convolution conv(op.window, site.in(0), site.in(1), site.out(0));
  std::vector roles{DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST};
  Desc bias;
  if (site.input_count() > 2) {
    roles.push_back(DNNL_ARG_BIAS);
    bias = Desc({site.in(2).size()}, element_type(site.in(2)), Tag::a);
  }
  return reading_weights(site, conv, conv.forward(bias), roles);
}

Kernel plan(const ConvInputGrad& op, Site& site) {
  if (is_matrix_product(op.window, site.out(0), site.in(1)))
    return plan(MatMul{.transpose_b = true}, site);
  if (auto kernel = plan_winograd(op, site)) return *kernel;
  const Convolution conv(op.window, site.out(0), site.in(1), site.in(0));
  return reading_weights(site, conv, conv.backward<dnnl::convolution_backward_data>(),
                         {DNNL_ARG_DIFF_DST, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_SRC});
}

Kernel plan(const ConvWeightGrad& op, Site& site) {
  if (is_matrix_product(op.window, site.in(0), site.out(0)))
    return plan(MatMul{.transpose_a = true}, site);
  if (auto kernel = plan_winograd(op, site)) return *kernel;
  const Convolution conv(op.window, site.in(0), site.out(0), site.in(1));
  const auto description = conv.backward<dnnl::convolution_backward_weights>();
  const Desc layout = description.diff_weights_desc();
  return [dweights = site.reserve<std::byte>(layout.get_size()),
          convolve = Runner(site, conv.engine, description,
                            {DNNL_ARG_SRC, DNNL_ARG_DIFF_DST, DNNL_ARG_DIFF_WEIGHTS}),
          reorder = reorderer(site, conv, layout, conv.plain_weights)](const Call& call) {
    convolve.run(call, {call.inputs[0], call.inputs[1], call.at(dweights)});
    reorder.run(call, {call.at(dweights), call.outputs[0]});
  };
}

}  // namespace troupe::cpu
