#include "allocator.hpp"

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <cstddef>

namespace {

std::atomic<int64_t> attempt_count;
std::atomic<int64_t> failing_attempt;
std::atomic<bool> failed;
std::atomic<int64_t> blocks;

bool refuses() {
    if (++attempt_count != failing_attempt) return false;
    failed = true;
    errno = ENOMEM;
    return true;
}

void* counted(void* block) {
    if (block != nullptr) ++blocks;
    return block;
}

} // namespace

namespace test::allocator {

void fail(int64_t nth) {
    failed = false;
    failing_attempt = nth > 0 ? attempt_count + nth : 0;
}

bool has_failed() { return failed; }
int64_t attempts() { return attempt_count; }
int64_t live_blocks() { return blocks; }

} // namespace test::allocator

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's --wrap names
extern "C" {

void* __real_malloc(size_t size);
void* __real_calloc(size_t count, size_t size);
void* __real_realloc(void* block, size_t size);
void* __real_aligned_alloc(size_t alignment, size_t size);
void __real_free(void* block);
int __real_eventfd(unsigned value, int flags);
int __real_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                          void* argument);

void* __wrap_malloc(size_t size) { return refuses() ? nullptr : counted(__real_malloc(size)); }

void* __wrap_calloc(size_t count, size_t size) {
    return refuses() ? nullptr : counted(__real_calloc(count, size));
}

void* __wrap_realloc(void* block, size_t size) {
    if (refuses()) return nullptr;
    return block != nullptr ? __real_realloc(block, size) : counted(__real_malloc(size));
}

void* __wrap_aligned_alloc(size_t alignment, size_t size) {
    return refuses() ? nullptr : counted(__real_aligned_alloc(alignment, size));
}

void __wrap_free(void* block) {
    if (block != nullptr) --blocks;
    __real_free(block);
}

int __wrap_eventfd(unsigned value, int flags) {
    return refuses() ? -1 : __real_eventfd(value, flags);
}

int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                          void* argument) {
    return refuses() ? EAGAIN : __real_pthread_create(thread, attributes, body, argument);
}
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
