#pragma once

namespace troupe {

/// Makes one visitor for std::visit out of several lambdas.
template <class... Lambdas>
struct Overloaded : Lambdas... {
  using Lambdas::operator()...;
};

}  // namespace troupe
