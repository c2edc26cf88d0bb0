// Counts and fails what the statically linked library allocates: memory, threads and descriptors.
#pragma once

#include <cstdint>

namespace test::allocator {

// The nth allocation from now fails; 0 disarms.
void fail(int64_t nth);
bool has_failed();
int64_t attempts();
int64_t live_blocks();

} // namespace test::allocator
