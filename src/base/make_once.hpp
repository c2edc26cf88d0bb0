#pragma once

#include <atomic>

#include "base/status.hpp"

namespace gpuevent {

// Gives what `shared` points to, and makes that first if it is null. No thread waits for another:
// those that race each make one, and all but the first discard theirs.
template <class Pointer, class Make, class Discard>
[[nodiscard]] Status make_once(std::atomic<Pointer>& shared, Pointer& result, Make make,
                               Discard discard) {
    result = shared.load();
    if (result != nullptr) return EVT_OK;
    Pointer made = nullptr;
    EVT_TRY(make(made));
    if (shared.compare_exchange_strong(result, made)) {
        result = made;
    } else {
        discard(made);
    }
    return EVT_OK;
}

} // namespace gpuevent
