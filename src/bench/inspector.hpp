#pragma once

#include <cstdint>
#include <limits>
#include <span>

#include "bench/calibration.hpp"
#include "bench/sampler.hpp"

namespace gpuevent {

// What an inspection has shown of the work so far.
struct Findings {
    // `raw_ms` has all the samples, those that were held too.
    [[nodiscard]] bool shows_other_streams(std::span<const double> raw_ms) const;

    bool ends_in_copy = false;
    bool outlasts_stream = false; // other streams were still busy when the sample ended
    // Samples that came out shorter for being held at the gate, and a time that none of them
    // reached.
    int shortened_samples = 0;
    double shortened_below_ms = 0;
};

// Learns from a bench's first few samples what their times cannot tell: whether the work ends on a
// copy engine, and whether some of it escapes to other streams. It needs no extra run of the work.
//
// The context's record is what proves that other streams are busy. But on CUDA it breaks any graph
// capture in the context, and the driver cannot be asked whether there is one. So there it is made
// only after kernels of ours have twice found the GPU occupied.
class Inspector {
public:
    enum class Means : uint8_t { kRecordOnly, kKernelsFirst, kNone };

    Inspector() = default;
    Inspector(Means means, const Calibration& calibration);

    // While it is, a sample gets no run-up and is read before the next is queued.
    [[nodiscard]] bool is_active() const { return stage_ != Stage::kDone; }
    [[nodiscard]] const Findings& findings() const { return findings_; }

    // These three come between a sample's stop and its gate's opening, at the opening, and once the
    // sample has been read.
    [[nodiscard]] Status queue_behind_sample(Sampler& sampler);
    [[nodiscard]] int64_t gate_hold_ns() const;
    [[nodiscard]] Status learn(Sampler& sampler, const QueuedSample& sample, double raw_ms);

private:
    enum class Stage : uint8_t {
        kKernels, // an empty kernel, then one that needs the whole GPU, behind the sample
        kRecord,  // the context's record behind the sample
        kHold,    // a gate that opens late, which work that does not wait for it gains by
        kDone,
    };

    Status queue_record(Sampler& sampler);
    Status learn_from_kernels(Sampler& sampler, const QueuedSample& sample);
    Status learn_from_record(Sampler& sampler);
    void learn_from_hold(double raw_ms);
    void begin_holding(const Sampler& sampler);
    // What a hold gives to work that does not wait for the gate.
    [[nodiscard]] double head_start_ms() const;

    Stage stage_ = Stage::kDone;
    Calibration calibration_;
    Findings findings_;
    MarkerHold first_;
    MarkerHold second_;
    int busy_in_a_row_ = 0;
    int times_free_ = 0;
    int times_switched_ = 0;
    // By which the host may have held up the kernels, if there is no gate.
    double host_delay_ms_ = 0;
    double quickest_queueing_ms_ = std::numeric_limits<double>::infinity(); // of those kernels
    double longest_unheld_ms_ = 0;
};

} // namespace gpuevent
