#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

#include "base/memory.hpp"
#include "base/status.hpp"

namespace gpuevent {

// A growable array that reports a failed allocation as a status.
template <class T>
class Vector {
public:
    Vector() = default;
    Vector(Vector&& other) noexcept
        : items_(std::move(other.items_)),
          size_(std::exchange(other.size_, 0)),
          capacity_(std::exchange(other.capacity_, 0)) {}
    Vector& operator=(Vector&& other) noexcept {
        std::swap(items_, other.items_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
        return *this;
    }
    ~Vector() { clear(); }

    [[nodiscard]] Status reserve(size_t capacity) {
        if (capacity <= capacity_) return EVT_OK;
        Buffer<T> grown = zeroed_buffer<T>(capacity);
        if (!grown) return fail_out_of_memory();
        std::uninitialized_move(begin(), end(), grown.get());
        std::destroy(begin(), end());
        items_ = std::move(grown);
        capacity_ = capacity;
        return EVT_OK;
    }

    // After this, one push_back cannot fail.
    [[nodiscard]] Status make_room() {
        return size_ < capacity_ ? EVT_OK : reserve(std::max<size_t>(4, 2 * capacity_));
    }

    [[nodiscard]] Status push_back(T item) {
        EVT_TRY(make_room());
        std::construct_at(end(), std::move(item));
        ++size_;
        return EVT_OK;
    }

    void pop_back() { std::destroy_at(begin() + --size_); }
    void clear() {
        std::destroy(begin(), end());
        size_ = 0;
    }

    [[nodiscard]] size_t size() const { return size_; }
    [[nodiscard]] bool empty() const { return size_ == 0; }
    [[nodiscard]] T* begin() const { return items_.get(); }
    [[nodiscard]] T* end() const { return begin() + size_; }
    [[nodiscard]] T& back() const { return begin()[size_ - 1]; }
    T& operator[](size_t index) const { return begin()[index]; }

private:
    Buffer<T> items_;
    size_t size_ = 0;
    size_t capacity_ = 0;
};

} // namespace gpuevent
