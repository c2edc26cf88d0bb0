// What a busy thread does without atomic operations, and how others get in.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <functional>
#include <thread>

#include "core/context.hpp"
#include "events/event.hpp"
#include "events/query.hpp"
#include "events/record.hpp"
#include "support/catch.hpp"
#include "support/check.hpp"
#include "support/process.hpp"

namespace gpuevent {
namespace {

struct Busy {
    Busy() {
        enable_remote_fences();
        REQUIRE(open_context(EVT_BACKEND_HOST, 0, context) == EVT_OK);
        REQUIRE(create_stream(context, EVT_STREAM_NON_BLOCKING, 0, stream) == EVT_OK);
        REQUIRE(create_event(context, EVT_DEFAULT, event) == EVT_OK);
        record_until_biased();
        if (!this_thread()->fencing.is_skipping()) test::skip("needs the membarrier system call");
    }
    ~Busy() {
        (void)destroy_event(event);
        (void)stream_table.destroy(stream);
        (void)context_table.destroy(context);
    }

    [[nodiscard]] Marker& marker() const {
        EventView view;
        REQUIRE(view.find(event));
        return *view.marker();
    }
    [[nodiscard]] bool is_biased() const { return marker().bias.load() == this_thread()->number; }

    void record_until_biased() const {
        Status status = EVT_OK;
        for (uint32_t count = 0; count <= Fencing::kFencesBeforeSkipping + 1; ++count)
            status |= record_event(event, stream, false);
        REQUIRE(status == EVT_OK);
    }

    Handle context;
    Handle stream;
    Handle event;
};

Status hold_briefly(Handle event) {
    HeldRecord record;
    return hold_record(event, record);
}

Status on_other_thread(const std::function<Status()>& call) {
    Status status = EVT_OK;
    std::jthread([&] { status = call(); }).join();
    return status;
}

// For this thread and those that it starts.
void refuse_membarrier() {
    sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const sock_fprog program{std::size(filter), filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
        test::skip("needs seccomp filters");
    }
}

TEST_CASE_METHOD(Busy, "A marker is biased to a busy thread until another changes it") {
    CHECK(hold_briefly(event) == EVT_OK);
    REQUIRE(is_biased());

    const Marker& first = marker();
    int32_t state = EVT_STATE_PENDING;
    const std::function<Status()> changes[] = {
        [&] { return hold_briefly(event); },
        [&] { return record_event(event, stream, false); },
        [&] { return query_event(event, state); }, // which finds it complete
        [&] { return destroy_event(event); },
    };
    for (const auto& change : changes) {
        record_until_biased();
        REQUIRE(is_biased());
        CHECK(on_other_thread(change) == EVT_OK);
        CHECK(first.bias.load() == Marker::kNoBias);
        CHECK_FALSE(this_thread()->fencing.is_skipping());
    }
    CHECK(state == EVT_STATE_COMPLETE);
}

TEST_CASE_METHOD(Busy, "A plain store loses no other thread's hold") {
    std::atomic<bool> done = false;
    int lost = 0;
    const Fencing& fencing = this_thread()->fencing;
    const std::jthread holder([&] {
        for (const int64_t end = now_ns() + kSecond / 2; now_ns() < end && lost == 0;) {
            if (!fencing.is_skipping()) continue;
            nap(10 * kMicrosecond);
            HeldRecord record;
            if (hold_record(event, record) != EVT_OK) ++lost;
            nap(10 * kMicrosecond);
            if ((record.marker->word.load() & Marker::kHoldBits) != 0) continue;
            ++lost;
            record.marker.leak();
        }
        done = true;
    });
    Status status = EVT_OK;
    while (!done) status |= record_event(event, stream, false);
    CHECK(status == EVT_OK);
    CHECK(lost == 0);
}

TEST_CASE_METHOD(Busy, "A section that skipped its fence is waited for") {
    std::atomic<bool> waited = false;
    std::jthread waiter;
    {
        ThreadState& thread = *this_thread();
        const ReadSection section(thread);
        REQUIRE(thread.fencing.is_skipping());
        waiter = std::jthread([&] {
            wait_for_readers();
            waited = true;
        });
        spin_until([&] { return !thread.fencing.is_skipping(); });
        nap(5 * kMillisecond);
        CHECK_FALSE(waited);
    }
    waiter.join();
    CHECK(waited);
}

TEST_CASE("Once a sandbox refuses to fence threads, they fence themselves") {
    if (!test::in_fresh_process()) return;
    const Busy busy;
    refuse_membarrier();
    CHECK(on_other_thread([&] { return hold_briefly(busy.event); }) == EVT_OK);
    busy.record_until_biased();
    CHECK_FALSE(busy.is_biased());
    CHECK_FALSE(this_thread()->fencing.is_skipping());
}

} // namespace
} // namespace gpuevent
