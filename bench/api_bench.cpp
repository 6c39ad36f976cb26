// The `troupe` program, with the small net written against the C++ API as `model: {type: small}`.
#include <troupe/troupe.h>

namespace {

troupe::Expr small(troupe::Net& net, const troupe::Expr& images, const troupe::Settings& /*own*/) {
  troupe::Expr x = images;
  for (const int filters : {20, 50}) x = max_pool(relu(net.conv(x, filters, {5})), {2, 2});
  return net.dense(relu(net.dense(flatten(x), 500)), 10);
}

}  // namespace

int main(int argc, char** argv) { return troupe::main(argc, argv, {.models = {{"small", small}}}); }
