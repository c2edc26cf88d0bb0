#pragma once

// What a backend provides: a Backend, and the Contexts that it hands out. Any method may be called
// from any thread at any time, and reports a failure through fail() or fail_in_driver().

#include <atomic>
#include <cstdint>

#include "base/ref_counted.hpp"
#include "base/status.hpp"
#include "base/time.hpp"

namespace gpuevent {

// The backend's own object. A null stream is the context's default one.
using Native = void*;

// What a record or a wait does on a stream that is being captured into a graph.
enum class InCapture : uint8_t {
    kRefuse,   // nothing: the answer is kCapturing
    kJoin,     // becomes an edge of the graph
    kExternal, // becomes a node that uses the real event
};

struct DeviceMemory {
    uint64_t address = 0; // 0 if there is none
    uint64_t bytes = 0;
};

// The means to time work as a profiler would.
class Instruments {
public:
    // A word of memory that a stream can wait on and a plain store can change, for ever.
    using GateWord = std::atomic<uint32_t>;
    static constexpr int kKernelsInGraph = 200;

    virtual Status take_gate(GateWord*& gate) = 0;
    virtual void return_gate(GateWord& gate) = 0;
    // Holds the stream until the word has reached `ticket`, counting with wrap-around.
    virtual Status wait_at_gate(Native stream, GateWord& gate, uint32_t ticket) = 0;
    // A stream of the context's own, on which waits are gathered. The first call may block.
    virtual Status follower(Native& stream) = 0;

    // Each `prepare` may block, so it comes before any gate is closed; the launches below it then
    // do not. It gives UNSUPPORTED if the driver will not run them.

    // Without a buffer from the caller, a flush finds its own.
    virtual Status prepare_flush(Native stream, DeviceMemory buffer) = 0;
    virtual Status flush_cache(Native stream, DeviceMemory buffer, bool by_writing) = 0;
    // At once, and in no stream's order: lets a flush evict lines that were loaded to stay.
    virtual Status unpin_cache() = 0;

    virtual Status prepare_kernels() = 0;
    virtual Status launch_empty_kernel(Native stream) = 0;
    // Takes every thread of the device for `ns`, and so twice as long beside any other kernel.
    // On a stream that has only a part of the device, it launches nothing.
    virtual Status launch_device_filler(Native stream, int64_t ns) = 0;

    virtual Status prepare_empty_kernel_graph() = 0;
    virtual Status launch_empty_kernel_graph(Native stream) = 0;

    virtual Status prepare_clock_reader(double& rated_mhz) = 0;
    virtual Status launch_clock_reader(Native stream) = 0;
    // The SM clock as the latest reader to finish saw it, or 0.
    virtual double last_clock_mhz() = 0;

protected:
    ~Instruments() = default;
};

class Marks;

// State that a higher layer keeps for as long as a context lives.
struct Attachment : Allocated, Immovable {
    enum Key : uint8_t {
        kMarkerPool,
        kEventClock,
        kMarkClock,
        kMarkBoard,
        kCalibration,
        kDefaultStream,
        kKeyCount
    };
    virtual ~Attachment() = default;
};

class Context : public RefCounted<Context> {
public:
    struct Traits {
        evt_backend backend;
        int32_t device;
        Native native; // null if the backend has no native objects
        // A native event can be recorded again. If not, each record makes a new one.
        bool reuses_events;
        // Deleted with its last reference. Otherwise it lives for ever, references to it are free,
        // and it may reuse events.
        bool counted;
        // Marking or querying a stream can block for as long as another thread is in the driver.
        bool has_driver_lock = false;
    };

    explicit Context(const Traits& traits) : traits_(traits) {}
    virtual ~Context() = default;

    [[nodiscard]] evt_backend backend() const { return traits_.backend; }
    [[nodiscard]] int32_t device() const { return traits_.device; }
    [[nodiscard]] Native native() const { return traits_.native; }
    [[nodiscard]] bool reuses_events() const { return traits_.reuses_events; }
    [[nodiscard]] bool counted() const { return traits_.counted; }
    [[nodiscard]] bool has_driver_lock() const { return traits_.has_driver_lock; }

    void retain() {
        if (counted()) RefCounted::retain();
    }
    void release() {
        if (counted()) RefCounted::release();
    }

    // Null if it has not been made yet.
    template <class T>
    T* find_attachment() {
        return static_cast<T*>(attachments_[T::kKey].load());
    }
    // Makes it if need be. Null if there is no memory for it.
    template <class T>
    T* attachment() {
        T* present = find_attachment<T>();
        return present != nullptr ? present : static_cast<T*>(attach(T::kKey, new T(*this)));
    }

    virtual Status check_alive() { return EVT_OK; }
    // Also finds a fault that has stopped the whole context. It never blocks, but comes after
    // prepare_health_check, which may.
    virtual Status check_health() { return EVT_OK; }
    virtual Status prepare_health_check() { return EVT_OK; }
    // Fills in the name and the driver's version.
    virtual Status describe(evt_device_info& info) = 0;
    virtual Status push() { return EVT_OK; }
    virtual Status pop() { return EVT_OK; }
    virtual Status synchronize() = 0;
    // Whether synchronize and follow_all_work take in this stream, which may be another context's.
    virtual bool covers(Context& owner, Native /*stream*/) { return &owner == this; }
    // Gives a stream of the context's own, whose next work runs after all that any stream has now.
    virtual Status follow_all_work(Native& stream) = 0;

    virtual Status create_stream(uint32_t flags, int32_t priority, Native& stream) = 0;
    // Undoes create_stream, or Backend::wrap_stream if `borrowed`. Queued work still runs.
    virtual void destroy_stream(Native stream, bool borrowed) = 0;
    // The object that a caller's own driver calls can use, also for the default stream.
    virtual Status lend_stream(Native stream, Native& lent) {
        lent = stream;
        return EVT_OK;
    }
    // The same for every wrap of one stream, and below 2^62. Asking breaks the stream's capture.
    virtual Status stream_id(Native stream, uint64_t& id) = 0;
    // EVT_OK if it is idle, else kPending or kCapturing.
    virtual Status query_stream(Native stream) = 0;
    virtual Status delay(Native stream, int64_t ns) = 0;
    // EVT_OK, or kCapturing if the stream is being captured into a graph.
    virtual Status probe_capture(Native /*stream*/) { return EVT_OK; }
    // The capture that the stream is in, or 0. Only for a thread that takes part in that capture:
    // the driver can crash if another ends it meanwhile.
    virtual Status capture_id(Native stream, uint64_t& id);
    virtual bool can_join_captures(Native /*stream*/) { return false; }

    // Where events are not reused, this only checks the flags and leaves `event` null.
    virtual Status create_event(uint32_t flags, Native& event) = 0;
    virtual Status borrow_event(Native event) = 0;
    // Undoes create_event and record, or borrow_event if `borrowed`. Where events are reused,
    // this can block as creating one does.
    virtual void destroy_event(Native event, bool borrowed) = 0;

    // These three are called on the stream's, or the start's, context. `owner` is the (other)
    // event's: of the same backend, but maybe another context.
    virtual Status record(Native stream, Context& owner, Native& event, InCapture mode) = 0;
    virtual Status wait_event(Native stream, Context& owner, Native event, InCapture mode) = 0;
    virtual Status elapsed(Native start, Context& owner, Native end, double& ms) = 0; // or kPending

    // EVT_OK if it is complete, else kPending. Neither this nor elapsed may block.
    virtual Status query_event(Native event) = 0;
    // Whether the device's clock is CLOCK_MONOTONIC itself, and if so a complete event's time.
    [[nodiscard]] virtual bool has_host_clock() const { return false; }
    virtual int64_t host_time_of(Native /*event*/) { return 0; }

    virtual Status export_event(Native event, uint8_t* bytes);
    virtual Status import_event(const uint8_t* bytes, Native& event);

    virtual Instruments* instruments() { return nullptr; }
    virtual Marks* marks() { return nullptr; }

private:
    friend RefCounted;
    void destroy();
    Attachment* attach(Attachment::Key key, Attachment* candidate);

    const Traits traits_;
    std::atomic<Attachment*> attachments_[Attachment::kKeyCount] = {};
};

using ContextRef = Ref<Context>;

struct WrappedStream {
    ContextRef context;
    bool only_this_thread = false;
};

class Backend {
public:
    [[nodiscard]] virtual evt_backend id() const = 0;
    // The calling thread's, or null if it has none or the driver is not loaded.
    virtual Status current_context(ContextRef& /*context*/) { return EVT_OK; }

    // Loads the driver; once that has worked, this is cheap. The methods below come after it.
    virtual Status load() = 0;
    // Fills in the version, the file and the device count, as far as the last load got.
    virtual void describe(evt_backend_info& info) = 0;
    virtual int32_t device_count() = 0;
    // `device` is in range.
    virtual Status describe_device(int32_t device, evt_device_info& info) = 0;
    virtual Status open_context(int32_t device, ContextRef& context) = 0;
    // For a thread that has no current context, where no default is set.
    virtual Status fallback_context(ContextRef& context) { return open_context(0, context); }
    // Notes the thread's current context, if it has one, as one that fallback_context may choose.
    virtual void meet_current_context() {}
    virtual Status wrap_context(Native native, ContextRef& context) = 0;
    // Comes without a load if the caller gave a context, which is then in `wrapped` already.
    // Leaves the context null if the stream is one that every context has.
    virtual Status wrap_stream(Native native, WrappedStream& wrapped) = 0;

protected:
    ~Backend() = default;
};

// Each is defined by its backend.
Backend& cuda_backend();
Backend& host_backend();
Backend* opencl_backend(); // null if the library was built without it

// The rest of what the OpenCL backend offers; built without it, they say no and do nothing.
bool opencl_has_platform();
bool opencl_has_amd_blas();
bool opencl_has_amd_fft();
Status finish_opencl_queues();

const char* backend_name(evt_backend backend);
EVT_FAILS Status fail_no_ipc(evt_backend backend);

// Refuses what cannot be a driver's object, since the driver would crash on it.
[[nodiscard]] Status check_native_address(Native native, const char* what);

// A display's watchdog ends a kernel that runs for seconds, so a long delay is made of several.
inline constexpr int64_t kLongestDelayKernel = 500 * kMillisecond;

} // namespace gpuevent
