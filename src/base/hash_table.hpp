#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/memory.hpp"

namespace gpuevent {

inline constexpr uint64_t kHashMultiplier = 0x9E3779B97F4A7C15;

template <class T>
struct HashNode {
    uint64_t key = 0;
    T* hash_next = nullptr;
    T** hash_source = nullptr; // the pointer that leads here
};

// A multimap of objects that derive from HashNode. It owns none of them, and an insert cannot
// fail: without the memory to grow, the chains just get longer.
template <class T>
class HashTable : Immovable {
public:
    void insert(T& node) {
        if (++size_ > 2 * bucket_count()) grow();
        link(node);
    }

    void remove(T& node) {
        *node.hash_source = node.hash_next;
        if (node.hash_next != nullptr) node.hash_next->hash_source = node.hash_source;
        --size_;
    }

    template <class Predicate>
    T* find(uint64_t key, Predicate matches) {
        for (T* node = bucket(key); node != nullptr; node = node->hash_next) {
            if (node->key == key && matches(*node)) return node;
        }
        return nullptr;
    }

    T* find(uint64_t key) {
        return find(key, [](const T&) { return true; });
    }

    // `visit` may remove the node that it is given.
    template <class Visitor>
    void for_each(Visitor visit) {
        visit_chains(buckets(), bucket_count(), visit);
    }

private:
    template <class Visitor>
    static void visit_chains(T** chains, size_t count, Visitor visit) {
        for (size_t index = 0; index < count; ++index) {
            for (T* node = chains[index]; node != nullptr;) {
                visit(*std::exchange(node, node->hash_next));
            }
        }
    }

    [[nodiscard]] size_t bucket_count() const { return size_t{1} << bits_; }
    T** buckets() { return grown_ ? grown_.get() : initial_; }
    T*& bucket(uint64_t key) { return buckets()[(key * kHashMultiplier) >> (64 - bits_)]; }

    void link(T& node) {
        T*& head = bucket(node.key);
        node.hash_next = head;
        node.hash_source = &head;
        if (head != nullptr) head->hash_source = &node.hash_next;
        head = &node;
    }

    void grow() {
        Buffer<T*> other = zeroed_buffer<T*>(4 * bucket_count());
        if (!other) return;
        T** old_chains = buckets();
        const size_t old_count = bucket_count();
        std::swap(grown_, other);
        bits_ += 2;
        visit_chains(old_chains, old_count, [this](T& node) { link(node); });
    }

    static constexpr unsigned kInitialBits = 3;
    T* initial_[size_t{1} << kInitialBits] = {};
    Buffer<T*> grown_;
    unsigned bits_ = kInitialBits;
    size_t size_ = 0;
};

} // namespace gpuevent
