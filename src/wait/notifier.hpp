#pragma once

#include <span>

#include "handles/handle_table.hpp"
#include "wait/watch.hpp"

namespace gpuevent {

class Notifier : public TableObject, Immovable {
public:
    // Takes over the descriptor.
    Notifier(Extra& extra, int descriptor);
    ~Notifier();

    [[nodiscard]] int descriptor() const { return descriptor_; }
    [[nodiscard]] Status watch_event(Handle event, uint64_t tag);
    [[nodiscard]] Status watch_stream(Handle stream, uint64_t tag);
    void cancel_watches(uint64_t tag);
    size_t drain(std::span<evt_completion> completions);

    // For a pending watch, with the notifiers' mutex held.
    void complete(Watch& watch, Status status, int32_t driver_error);

private:
    // A null marker is complete already.
    Status watch(MarkerHold marker, uint64_t tag);
    // With the notifiers' mutex held.
    void enqueue(Watch& watch);
    void take_completed(size_t most, List<Watch>& taken);

    const int descriptor_;
    HashTable<Watch> pending_by_tag_;
    List<Watch> pending_;
    List<Watch> completed_;
};

using NotifierTable = HandleTable<Notifier, Kind::kNotifier>;
extern constinit NotifierTable notifier_table;

[[nodiscard]] Status create_notifier(Handle& notifier);

} // namespace gpuevent
