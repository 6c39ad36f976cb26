#include "runtime/store/aws_profile.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <fstream>

#include "runtime/core/environment.h"
#include "runtime/core/error.h"

namespace troupe {
namespace {

std::string strip_white_space(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

/// Adds the settings of the INI section `section` to `profile`, and returns whether `file` has it.
/// The indented lines below a key without a value are added as "key.name".
bool read_section(const std::string& file, const std::string& section, AwsProfile& profile) {
  bool is_found = false;
  bool is_inside = false;
  std::string prefix;
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    const bool is_indented = line.starts_with(' ') || line.starts_with('\t');
    line = strip_white_space(line);
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    if (!is_indented) prefix.clear();
    if (line[0] == '[') {
      std::string name =
          absl::StrReplaceAll(line.substr(1, line.find(']') - 1), {{"\"", ""}, {"'", ""}});
      absl::RemoveExtraAsciiWhitespace(&name);
      is_inside = name == section;
      is_found = is_found || is_inside;
    } else if (const size_t separator = line.find_first_of("=:");
               is_inside && separator != line.npos) {
      const std::string key = absl::AsciiStrToLower(strip_white_space(line.substr(0, separator)));
      const std::string value = strip_white_space(line.substr(separator + 1));
      if (value.empty()) prefix = key + ".";
      if (!value.empty()) profile[prefix + key] = value;
    }
  }
  return is_found;
}

}  // namespace

AwsProfile read_aws_profile() {
  const std::string name =
      variable("AWS_PROFILE").value_or(variable("AWS_DEFAULT_PROFILE").value_or("default"));
  const std::string directory = variable("HOME").value_or("") + "/.aws/";
  const std::string config = variable("AWS_CONFIG_FILE").value_or(directory + "config");
  const std::string credentials =
      variable("AWS_SHARED_CREDENTIALS_FILE").value_or(directory + "credentials");
  AwsProfile profile;
  if (name == "default") read_section(config, name, profile);
  const bool is_in_config = read_section(config, "profile " + name, profile);
  if (!read_section(credentials, name, profile) && !is_in_config && name != "default")
    throw InputError("the AWS profile `{}` is neither in {} nor in {}", name, config, credentials);
  if (profile.contains("services"))
    read_section(config, "services " + profile["services"], profile);
  return profile;
}

}  // namespace troupe
