// A residual CNN from graph ops:  resnet run resnet.yaml
#include <troupe/troupe.h>

using troupe::Expr;
using troupe::Net;

Expr conv_norm(Net& net, const Expr& x, int filters, int size, int stride = 1) {
  return net.batch_norm(net.conv(x, filters, {size, stride, troupe::Padding::same}));
}

Expr block(Net& net, const Expr& x, int filters, int stride) {
  const Expr inner = relu(conv_norm(net, x, filters, 3, stride));
  const Expr path = conv_norm(net, inner, filters, 3);
  return relu(path + (stride == 1 ? x : conv_norm(net, x, filters, 1, stride)));
}

Expr resnet(Net& net, const Expr& images, const troupe::Settings& settings) {
  const int width = settings.get("width", 16);
  Expr x = relu(conv_norm(net, images, width, 3, 2));
  x = block(net, x, width, 1);
  x = block(net, x, 2 * width, 2);
  x = block(net, x, 4 * width, 2);
  return net.dense(flatten(mean(x, {1, 2})), settings.get("classes", 10));
}

int main(int argc, char** argv) {
  return troupe::main(argc, argv, {.models = {{"resnet", resnet}}});
}
