// Holds a stream, so that "not ready" is tested without sleeping.
#pragma once

#include <gpuevent/gpuevent.h>

#include <memory>

#include "support/check.hpp"
#include "support/target.hpp"

// For what is true only while the gate holds. The host's gate runs out by itself, so there a result
// that came too late to mean anything is let through.
#define CHECK_HELD(gate, condition) (gate).check(condition, TEST_HERE(#condition))
#define CHECK_STATUS_HELD(gate, call, expected) (gate).check(call, expected, TEST_HERE(#call))

namespace test {

// Work queued on the stream after this runs once the gate is opened or destroyed. If neither
// happens within `patience`, it opens itself and the case fails. On the host it is a delay of
// `host_hold`, which cannot be cut short.
class Gate {
public:
    explicit Gate(evt_stream stream, int64_t host_hold = 60 * ms);
    Gate(const Gate&) = delete;
    Gate& operator=(const Gate&) = delete;
    ~Gate();

    // Any thread may call these.
    void open();
    [[nodiscard]] bool may_have_run_out() const;

    void check(bool condition, const Where& where) const;
    void check(evt_status got, evt_status expected, const Where& where) const;

private:
    class Latch;
    std::unique_ptr<Latch> latch_;
    int64_t runs_out_at_ = INT64_MAX;
};

} // namespace test
