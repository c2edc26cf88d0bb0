#pragma once

#include "base/text.hpp"

namespace gpuevent {

// A C++ symbol becomes its qualified name and template arguments; any other stays as it is. What
// does not fit is cut off.
void name_kernel(const char* symbol, Name& name);

} // namespace gpuevent
