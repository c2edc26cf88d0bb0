#pragma once

// The library is built without exceptions, so every allocation here can fail by returning null.

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <utility>

namespace gpuevent {

// A base for heap objects: `new` gives null when memory runs out.
struct Allocated {
    static void* operator new(size_t size) noexcept { return std::malloc(size); }
    static void operator delete(void* memory) noexcept { std::free(memory); }
};

// A base for objects that others point to.
struct Immovable {
    Immovable() = default;
    Immovable(const Immovable&) = delete;
    Immovable& operator=(const Immovable&) = delete;
};

// Spares a hot path the test.
template <class T>
T* non_null(T* pointer) {
    if (pointer == nullptr) __builtin_unreachable();
    return pointer;
}

inline constexpr size_t kCacheLine = 64;

// Starts to fetch an object that another core wrote last, and that this one is soon to write.
template <class T>
void prefetch(const T* object) {
    for (size_t offset = 0; object != nullptr && offset < sizeof(T); offset += kCacheLine) {
        __builtin_prefetch(reinterpret_cast<const char*>(object) + offset, 1);
    }
}

template <class T>
using Owned = std::unique_ptr<T>;

struct Free {
    void operator()(void* memory) const { std::free(memory); }
};

template <class T>
using Buffer = std::unique_ptr<T[], Free>;

// Pages that are never written cost nothing.
template <class T>
Buffer<T> zeroed_buffer(size_t count) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
    return Buffer<T>(static_cast<T*>(std::calloc(count, sizeof(T))));
}

// Owns one reference to an object that has retain() and release().
template <class T>
class Ref {
public:
    Ref() = default;
    explicit Ref(T* object) : object_(object) {
        if (object_ != nullptr) object_->retain();
    }
    Ref(const Ref& other) : Ref(other.object_) {}
    Ref(Ref&& other) noexcept : object_(other.leak()) {}
    Ref& operator=(Ref other) noexcept {
        std::swap(object_, other.object_);
        return *this;
    }
    ~Ref() {
        if (object_ != nullptr) object_->release();
    }

    static Ref adopt(T* object) {
        Ref ref;
        ref.object_ = object;
        return ref;
    }
    T* leak() { return std::exchange(object_, nullptr); }

    [[nodiscard]] T* get() const { return object_; }
    T* operator->() const { return object_; }
    T& operator*() const { return *object_; }
    explicit operator bool() const { return object_ != nullptr; }

private:
    T* object_ = nullptr;
};

} // namespace gpuevent
