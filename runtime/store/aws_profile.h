#pragma once

#include <map>
#include <string>

namespace troupe {

using AwsProfile = std::map<std::string, std::string>;

/// The settings of the profile that AWS_PROFILE names, or of the default one, from the user's
/// `config` and `credentials` files. Throws InputError if a named profile is in neither.
AwsProfile read_aws_profile();

}  // namespace troupe
