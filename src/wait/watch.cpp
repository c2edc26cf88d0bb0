#include "wait/watch.hpp"

namespace gpuevent {
namespace {

bool precedes(const Watch* one, const Watch* other) {
    return one->order != other->order ? one->order < other->order : one->arrival < other->arrival;
}

} // namespace

Status Lane::add(Watch& watch) {
    EVT_TRY(heap_.push_back(&watch));
    watch.lane = this;
    settle(watch, size() - 1);
    return EVT_OK;
}

void Lane::remove(Watch& watch) {
    Watch* last = heap_.back();
    heap_.pop_back();
    if (last != &watch) settle(*last, watch.position);
    watch.lane = nullptr;
}

void Lane::place(Watch& watch, size_t position) {
    heap_[position] = &watch;
    watch.position = position;
}

// Moves the gap at `position` up or down to where the watch belongs.
void Lane::settle(Watch& watch, size_t position) {
    while (position > 0 && precedes(&watch, heap_[(position - 1) / 2])) {
        place(*heap_[(position - 1) / 2], position);
        position = (position - 1) / 2;
    }
    for (size_t child = 2 * position + 1; child < size(); child = 2 * position + 1) {
        if (child + 1 < size() && precedes(heap_[child + 1], heap_[child])) ++child;
        if (!precedes(heap_[child], &watch)) break;
        place(*heap_[child], position);
        position = child;
    }
    place(watch, position);
}

} // namespace gpuevent
