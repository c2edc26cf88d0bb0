#pragma once

#include <cstdint>

#include "bench/calibration.hpp"
#include "bench/other_streams.hpp"
#include "bench/sampler.hpp"

namespace gpuevent {

// Completes with all that the context has queued. On CUDA it breaks a capture that we do not know
// of.
[[nodiscard]] Status mark_whole_context(Context& context, MarkerHold& end);

struct Findings {
    bool ends_in_copy = false;
    bool escapes = false;   // work on another stream ran before the sample or after it
    bool unchecked = false; // the known streams could not be checked for that
};

// Learns from a bench's first few samples what their times cannot tell: whether the work ends on a
// copy engine, and whether some of it escapes to other streams. It needs no extra run of the work.
//
// It holds the other streams until the run is queued, marks them, and releases them ahead of the
// gate. Their work has escaped if it ends while the gate is still closed, or well after the sample.
// So has work that the run waits for on the host, which shows as a run that lasts out the hold.
// Without a gate it holds nothing, and asks them once the sample is over.
//
// Work on a stream that is neither known nor named shows by holding up the filler, a kernel that
// needs the whole GPU, or in the context's record.
class Inspector {
public:
    struct Means {
        bool kernels = false; // ours can be launched
        // The context's record covers every stream, but on CUDA it breaks any graph capture.
        bool context_record = false;
    };

    Inspector() = default;
    // A warm-up run took `run_ms` on its stream and `host_ns` to queue.
    Inspector(Means means, const Calibration& calibration, double run_ms, int64_t host_ns);

    // Whether the next sample is inspected, and so must have the GPU to itself: it gets no run-up,
    // and is read before another is queued.
    [[nodiscard]] bool needs_quiet() const;
    [[nodiscard]] const Findings& findings() const { return findings_; }

    // What was queued around one sample. Any of it may be empty.
    struct Probe : Allocated {
        // On the sample's stream, in this order.
        MarkerHold release; // ahead of the gate; the other streams wait for it
        MarkerHold after_empty_kernel;
        MarkerHold before_filler;
        MarkerHold after_filler;

        int64_t hold_ends_at = kNever; // at the latest
        StreamMarks others;
        MarkerHold whole_context;
        bool finished_behind_gate = false;
        bool looked_late = false; // for such work
        double queueing_ms = 0;   // by which the host may have held up the kernels, without a gate
        int64_t gate_opens_at = 0;
    };

    // Before a sample's flush.
    [[nodiscard]] Status begin_probe(Sampler& sampler);
    // Just before its gate closes.
    [[nodiscard]] Status hold_other_streams(Sampler& sampler);
    // Whether the sample that is being queued holds the other streams.
    [[nodiscard]] bool is_holding() const { return probe_ && probe_->release; }
    // Whether that hold has lasted as long as it may.
    [[nodiscard]] bool has_hold_run_out() const {
        return probe_ && now_ns() >= probe_->hold_ends_at;
    }
    // While holding: the run is about to use this stream, or has just used it.
    [[nodiscard]] Status follow(Sampler& sampler, const StreamUse& other);
    // Between a sample's stop and its gate's opening. It leaves `probe` null once all is known.
    [[nodiscard]] Status queue_probe(Sampler& sampler, Owned<Probe>& probe);
    // Once the gate is open. It must come at once, to see the other streams' work end.
    [[nodiscard]] Status learn(Sampler& sampler, const QueuedSample& sample, const Probe& probe);

private:
    [[nodiscard]] bool is_unsure_of_copy() const;
    void renew_hold(Sampler& sampler);
    void note_wait_for_hold(Probe& probe) const;
    Status queue_kernels_and_record(Sampler& sampler, Probe& probe) const;
    Status wait_for_unforked_work(Sampler& sampler, Probe& probe);
    Status look_after_sample(Sampler& sampler, const QueuedSample& sample, const Probe& probe,
                             bool& escaped, bool& looked_late);
    Status learn_from_kernels(Sampler& sampler, const QueuedSample& sample, const Probe& probe,
                              bool& escaped);
    Status learn_from_record(Sampler& sampler, const QueuedSample& sample, const Probe& probe,
                             bool& escaped) const;
    void count(bool escaped, bool looked_late);

    Means means_;
    Calibration calibration_;
    double run_ms_ = 0;
    int64_t host_ns_ = 0;
    Findings findings_;
    OtherStreams other_streams_;
    Owned<Probe> probe_; // of the sample that is being queued
    bool is_on_ = false;
    int samples_ = 0;
    int escapes_ = 0; // samples that showed one, since the last two in a row that did not
    int clean_in_a_row_ = 0;
    bool lingers_ = true; // whether the next sample keeps its gate closed for other streams' work
    int copy_tests_ = 0;
    int engine_switches_ = 0; // in those tests
};

} // namespace gpuevent
