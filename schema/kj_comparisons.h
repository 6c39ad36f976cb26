#pragma once

#include <kj/string.h>

// capnp/blob.h of Cap'n Proto 0.9 compares `const char*` with kj::StringPtr through a reversed
// member operator==. C++23 does not reverse one that has a matching operator!=.
namespace kj {

// `right == left` would select the reversed form of this function, and recurse.
inline bool operator==(const char* left, const StringPtr& right) { return right.operator==(left); }
inline bool operator!=(const char* left, const StringPtr& right) { return right.operator!=(left); }

}  // namespace kj
