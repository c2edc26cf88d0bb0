// A call of each entry point that allocates or uses the driver, with what it needs beforehand.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "driver.hpp"

namespace test {

using IpcBytes = std::array<uint8_t, EVT_IPC_HANDLE_SIZE>;

// For evt_ipc_open; whoever runs the entry points on CUDA sets it.
inline IpcBytes bytes_from_another_process;

// Declared so that handles are destroyed before the native objects they borrow.
struct World {
    std::unique_ptr<Natives> natives;
    void* native = nullptr;
    Context context;
    Context made_context;
    Stream stream;
    Stream other_stream;
    Event event;
    Event other_event;
    Notifier notifier;
    Trace trace;
    Bench bench;
    IpcBytes ipc_bytes{};
    uint64_t zone = 0;
    bool failed_in_background = false; // the status came in a completion, so with no message
};

struct EntryPoint {
    const char* name;
    void (*prepare)(World&);
    evt_status (*call)(World&);
    bool (*applies)() = [] { return true; };
    // Of each driver function. The later ones only repeat them, and are not worth a slow trial.
    int64_t distinct_calls = INT64_MAX;
};

// Those that this run's backend has.
std::vector<EntryPoint> entry_points();

} // namespace test
