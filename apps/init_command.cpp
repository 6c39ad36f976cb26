#include <fcntl.h>

#include "apps/commands.h"
#include "runtime/core/error.h"
#include "runtime/core/file.h"

namespace troupe {

const std::map<std::string, std::string>& job_templates() {
  static const std::map<std::string, std::string> templates{
      {
          "classifier",
#include "apps/templates/classifier.yaml.inc"
      },
      {
          "click",
#include "apps/templates/click.yaml.inc"
      },
      {
          "hit-rate",
#include "apps/templates/hit-rate.yaml.inc"
      },
      {
          "onnx",
#include "apps/templates/onnx.yaml.inc"
      },
      {
          "two-tower",
#include "apps/templates/two-tower.yaml.inc"
      },
  };
  return templates;
}

int init_command(const InitOptions& options) try {
  const std::string& text = job_templates().at(options.kind);
  if (options.file == "-") {
    fmt::print("{}", text);
    return 0;
  }
  File(options.file, O_WRONLY | O_CREAT | O_EXCL).write(std::as_bytes(std::span(text)));
  fmt::print("wrote {0}; point it at your data, then try `troupe validate {0}`\n", options.file);
  return 0;
} catch (const std::system_error& error) {
  throw InputError("{}; name another file", error.what());
}

}  // namespace troupe
