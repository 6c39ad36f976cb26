#pragma once

#include <troupe/settings.h>

#include "runtime/job/setting.h"

namespace troupe {

/// All entries of the map `in`, but for Troupe's `own_keys`.
Settings settings_in(const Setting& in, const Names& own_keys);
/// As "{depth=2, width=16}", or empty.
std::string text_of(const Settings& settings);
/// Throws InputError for a key that nobody has asked for.
void require_all_asked(const Settings& settings);

}  // namespace troupe
