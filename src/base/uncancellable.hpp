#pragma once

#include <pthread.h>

#include "base/memory.hpp"

namespace gpuevent {

// Puts off pthread_cancel for one scope. The library is built without exceptions, so a thread that
// was cancelled inside a driver would run none of our destructors, and keep its locks and pins.
class Uncancellable : Immovable {
public:
    Uncancellable() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_); }
    ~Uncancellable() { pthread_setcancelstate(saved_, nullptr); }

private:
    int saved_ = PTHREAD_CANCEL_ENABLE;
};

} // namespace gpuevent
