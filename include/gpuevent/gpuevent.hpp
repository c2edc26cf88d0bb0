// gpuevent for C++17: move-only owners, exceptions and std::chrono over the C ABI of gpuevent.h,
// whose rules hold here too. Include this file; those under cpp/ may be rearranged.
// SPDX-License-Identifier: MIT
#ifndef GPUEVENT_GPUEVENT_HPP
#define GPUEVENT_GPUEVENT_HPP

// IWYU pragma: begin_exports
#include "cpp/bench.hpp"
#include "cpp/context.hpp"
#include "cpp/error.hpp"
#include "cpp/event.hpp"
#include "cpp/notifier.hpp"
#include "cpp/opencl.hpp"
#include "cpp/refs.hpp"
#include "cpp/stopwatch.hpp"
#include "cpp/stream.hpp"
#include "cpp/time.hpp"
#include "cpp/trace.hpp"
#include "cpp/wait.hpp"
#include "gpuevent.h"
// IWYU pragma: end_exports

#endif
