#pragma once

// Reading what marks have stored.

#include <cstdint>

#include "backends/marks.hpp"

namespace gpuevent {

// One run of a mark. Its three numbers wrap around, so only differences have a meaning.
struct MarkPass {
    uint32_t mark = 0;
    uint32_t count = 0;  // how often the mark has run
    uint32_t launch = 0; // rises from node to node within one executable graph
    uint64_t time = 0;
};

// Each is negative if `to` came first.
int64_t ns_between(uint64_t from_time, uint64_t to_time);
int64_t passes_between(uint64_t from_count, uint32_t to_count);
int64_t launches_between(uint32_t from_launch, uint32_t to_launch);

// The count is 0 for a mark that has never run.
MarkPass latest_pass(const MarkMemory& memory, uint32_t mark);

// One reader's place in the ring.
class MarkLogReader {
public:
    enum class Outcome : uint8_t { kPass, kNothingNew, kOutrun };

    // Starts after all that has been written.
    explicit MarkLogReader(const MarkMemory& memory) : memory_(&memory) { skip_to_end(); }

    // After kOutrun, some passes are lost and the reader is at the end.
    Outcome next(MarkPass& pass);
    [[nodiscard]] bool has_news() const;

private:
    void skip_to_end();

    const MarkMemory* memory_;
    uint32_t index_ = 0;
    uint8_t lap_ = 0; // the check byte of the entry that it waits for
};

} // namespace gpuevent
