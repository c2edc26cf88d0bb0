#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

#include "support/flag.hpp"

namespace test {

inline const Flag seed_flag("seed", 1);

// Avoids the standard distributions, whose output differs between libraries.
class Random {
public:
    explicit Random(uint64_t seed) : engine_(seed) {}

    uint64_t bits() { return engine_(); }
    size_t below(size_t limit) { return engine_() % limit; }
    bool one_in(size_t chances) { return below(chances) == 0; }

    template <class Value>
    Value among(std::initializer_list<Value> values) {
        return values.begin()[below(values.size())];
    }

    template <class Range>
    auto& element_of(Range& range) {
        return range[below(range.size())];
    }

    // An element, with odds by its `weight`.
    template <class Range>
    auto& weighted(Range& range) {
        size_t total = 0;
        for (const auto& element : range) total += element.weight;
        size_t index = 0;
        for (size_t left = below(total); left >= range[index].weight; ++index) {
            left -= range[index].weight;
        }
        return range[index];
    }

private:
    std::mt19937_64 engine_;
};

} // namespace test
