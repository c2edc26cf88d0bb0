// Device 0, and owners of the objects that both sides of a row use.
#pragma once

#include <array>
#include <cstdint>
#include <future>
#include <string>

#include "cuda/driver.hpp"
#include "harness/measure.hpp"

namespace bench {

struct Gpu {
    CUdevice device;
    CUcontext native;
    evt_context context;
};

// The primary context. The first call makes it current on the calling thread.
const Gpu& gpu();

// Runs `work` on a new thread that has the context current.
template <typename Work>
auto on_new_thread(Work work) {
    return std::async(std::launch::async, [work] {
        check(raw.cuCtxSetCurrent(gpu().native));
        return work();
    });
}

int device_attribute(CUdevice_attribute attribute);

// Blocks while any work runs, so load kernels before closing a gate.
CUmodule load_module(const std::string& ptx);
CUfunction find_kernel(CUmodule module, const char* name);

// A word of host memory that the device can reach. It is never freed, since that would block.
struct MappedWord {
    MappedWord();
    [[nodiscard]] uint32_t load() const { return __atomic_load_n(host, __ATOMIC_ACQUIRE); }
    void store(uint32_t value) const { __atomic_store_n(host, value, __ATOMIC_RELEASE); }

    uint32_t* host;
    CUdeviceptr device = 0;
};

struct Pinned {
    Pinned() = default;
    Pinned(const Pinned&) = delete;
    Pinned& operator=(const Pinned&) = delete;
    ~Pinned() = default;
};

struct Shape {
    unsigned blocks = 1;
    unsigned threads = 1;
    unsigned shared_bytes = 0;
};

// A non-blocking stream of the library's, whose native handle the raw side uses.
struct Stream : Pinned {
    Stream();
    ~Stream() { evt_stream_destroy(handle); }

    template <typename... Arguments>
    void launch(CUfunction kernel, Shape shape, Arguments... arguments) const {
        std::array<void*, sizeof...(Arguments) + 1> pointers{&arguments...};
        check(raw.cuLaunchKernel(kernel, shape.blocks, 1, 1, shape.threads, 1, 1,
                                 shape.shared_bytes, native, pointers.data(), nullptr));
    }
    void spin(int64_t ns) const;
    void store_after(int64_t ns, const MappedWord& word, uint32_t value) const;
    void drain() const { check(raw.cuStreamSynchronize(native)); }

    evt_stream handle = nullptr;
    CUstream native = nullptr;
};

struct OurEvent : Pinned {
    explicit OurEvent(uint32_t flags = EVT_DEFAULT) {
        check(evt_create(gpu().context, flags, &handle));
    }
    ~OurEvent() { evt_destroy(handle); }
    void record(const Stream& stream) const { check(evt_record(handle, stream.handle)); }
    void synchronize() const { check(evt_synchronize(handle)); }
    [[nodiscard]] bool complete() const {
        int32_t state = 0;
        check(evt_query(handle, &state));
        return state == EVT_STATE_COMPLETE;
    }
    [[nodiscard]] double us_since(const OurEvent& start) const {
        double ms = 0;
        check(evt_elapsed_ms(start.handle, handle, &ms));
        return ms * 1000;
    }

    evt_event handle = nullptr;
};

struct RawEvent : Pinned {
    explicit RawEvent(unsigned flags = CU_EVENT_DEFAULT) {
        check(raw.cuEventCreate(&handle, flags));
    }
    ~RawEvent() { raw.cuEventDestroy(handle); }
    void record(const Stream& stream) const { check(raw.cuEventRecord(handle, stream.native)); }
    void synchronize() const { check(raw.cuEventSynchronize(handle)); }
    [[nodiscard]] bool complete() const {
        const CUresult result = raw.cuEventQuery(handle);
        if (result != CUDA_ERROR_NOT_READY) check(result);
        return result == CUDA_SUCCESS;
    }
    [[nodiscard]] double us_since(const RawEvent& start) const {
        float ms = 0;
        check(raw.cuEventElapsedTime(&ms, start.handle, handle));
        return ms * 1000.0;
    }

    CUevent handle = nullptr;
};

// Keeps streams' later work pending until it is opened or destroyed, or ten seconds pass.
class Gate : Pinned {
public:
    Gate();
    ~Gate();
    void hold(const Stream& stream) const;
    // Throws if the time limit got there first.
    void open();

private:
    MappedWord word_;
    std::promise<void> opened_;
    std::future<void> time_limit_;
};

} // namespace bench
