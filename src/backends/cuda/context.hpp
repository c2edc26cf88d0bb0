#pragma once

#include <atomic>

#include "backends/backend.hpp"
#include "backends/cuda/driver.hpp"
#include "backends/cuda/instruments.hpp"
#include "backends/cuda/marks.hpp"
#include "base/uncancellable.hpp"

namespace gpuevent::cuda {

// One incarnation of a CUcontext: after a reset, the same address has another id and another of
// these.
class CudaContext final : public Context {
public:
    CudaContext(CUcontext context, unsigned long long id, int32_t device)
        : Context({.backend = EVT_BACKEND_CUDA,
                   .device = device,
                   .native = context,
                   .reuses_events = true,
                   .counted = false,
                   .has_driver_lock = true}),
          id_(id),
          instruments_(*this),
          marks_(*this) {}

    [[nodiscard]] CUcontext handle() const { return static_cast<CUcontext>(native()); }
    [[nodiscard]] unsigned long long id() const { return id_; }

    // The driver crashes on objects of a dead context, so this comes before any use of one.
    Status check_alive() override {
        unsigned long long id = 0;
        if (lost_.load(std::memory_order_relaxed)) [[unlikely]]
            return fail_lost(CUDA_SUCCESS);
        const CUresult result = driver.cuCtxGetId(handle(), &id);
        if (result != CUDA_SUCCESS || id != id_) [[unlikely]]
            return fail_lost(result);
        return EVT_OK;
    }

    [[nodiscard]] Status enter(CurrentContext& current) {
        EVT_TRY(check_alive());
        return current.enter(handle());
    }

    Status check_health() override;
    Status prepare_health_check() override;
    Status describe(evt_device_info& info) override;
    Status push() override;
    Status pop() override;
    Status synchronize() override;
    bool covers(Context& owner, Native stream) override;
    Status follow_all_work(Native& stream) override;

    Status create_stream(uint32_t flags, int32_t priority, Native& stream) override;
    void destroy_stream(Native stream, bool borrowed) override;
    Status stream_id(Native stream, uint64_t& id) override;
    Status query_stream(Native stream) override;
    Status delay(Native stream, int64_t ns) override;
    Status probe_capture(Native stream) override;
    Status capture_id(Native stream, uint64_t& id) override;
    bool can_join_captures(Native stream) override;

    Status create_event(uint32_t flags, Native& event) override;
    Status borrow_event(Native /*event*/) override { return EVT_OK; }
    void destroy_event(Native event, bool borrowed) override;
    Status record(Native stream, Context& owner, Native& event, InCapture mode) override;
    Status wait_event(Native stream, Context& owner, Native event, InCapture mode) override;
    Status elapsed(Native start, Context& owner, Native end, double& ms) override;
    Status query_event(Native event) override;
    Status export_event(Native event, uint8_t* bytes) override;
    Status import_event(const uint8_t* bytes, Native& event) override;

    Instruments* instruments() override { return &instruments_; }
    CudaMarks* marks() override { return &marks_; }

    CudaContext* next_known = nullptr;

private:
    EVT_FAILS Status fail_lost(CUresult result);
    Status check_both_alive(Context& other) {
        EVT_TRY(check_alive());
        if (&other == this) [[likely]]
            return EVT_OK;
        return other.check_alive();
    }
    // Only the special streams need a current context, which says whose they are.
    static bool is_special(Native stream) {
        return reinterpret_cast<uintptr_t>(stream) <= kPerThreadStream;
    }
    Status enter_for(Native stream, CurrentContext& current) const {
        return is_special(stream) ? current.enter(handle()) : EVT_OK;
    }

    const unsigned long long id_;
    std::atomic<bool> lost_{false};
    std::atomic<Native> all_work_event_{nullptr};
    std::atomic<Native> health_event_{nullptr};
    CudaInstruments instruments_;
    CudaMarks marks_;
};

// For calls that make things: the context is alive and current, and others' captures are safe.
class SetUpScope : Immovable {
public:
    explicit SetUpScope(CudaContext& context) : status_(relaxed_.status()) {
        if (status_ == EVT_OK) status_ = context.enter(current_);
    }
    [[nodiscard]] Status status() const { return status_; }

private:
    Uncancellable uncancellable_;
    RelaxedCaptureMode relaxed_;
    CurrentContext current_;
    Status status_;
};

// Null unless the stream is a green context's.
CUgreenCtx green_context_of(CUstream stream);

[[nodiscard]] Status describe_cuda_device(int32_t ordinal, evt_device_info& info);

} // namespace gpuevent::cuda
