#include "wait/errand.hpp"

#include <sched.h>

#include "base/job.hpp"
#include "base/mutex.hpp"
#include "base/scheduling.hpp"
#include "core/context.hpp"
#include "core/thread_state.hpp"
#include "events/pool.hpp"

namespace gpuevent {
namespace {

// Far longer than the calls take when nothing is in their way.
constexpr int64_t kUsualErrand = 400 * kMicrosecond;
constexpr int64_t kLongestErrandSpin = 2 * kMillisecond;

struct Couriers {
    Mutex mutex{LockRank::kErrands};
    List<Courier> at_work;
    RecordNumbers numbers;
};

constinit PerProcess<Couriers> couriers;

} // namespace

// Does one stream's errands in turn, so that a hang ties up one thread however many waits there
// are. Queries have a courier of their own, since they may get through where a mark is stuck.
class Courier final : public Job, public ListNode<Courier> {
public:
    explicit Courier(const Errand& first)
        : context_(first.stream_.context), native_(first.stream_.native), duty_(duty_of(first)) {}

    [[nodiscard]] static Status enlist(Errand& errand);
    void perform() override;

    // Under the couriers' mutex.
    List<Errand> queue; // it holds a reference to each
    pid_t thread = 0;

    std::atomic<int64_t> errand_began_at{kNever};
    std::atomic<uint64_t> stream_id{0};

private:
    static Errand::Task duty_of(const Errand& errand) {
        return errand.task_ == Errand::Task::kQueryThenMark ? Errand::Task::kMark : errand.task_;
    }
    static Courier* find(Couriers& all, Errand& errand);

    const Context* const context_;
    const void* const native_;
    const Errand::Task duty_;
};

Courier* Courier::find(Couriers& all, Errand& errand) {
    Courier* found = nullptr;
    for (Courier* other = all.at_work.front(); other != nullptr; other = other->list_next) {
        if (other->context_ != errand.stream_.context) continue;
        if (other->native_ == errand.stream_.native && other->duty_ == duty_of(errand)) {
            found = other;
        } else if (now_ns() - other->errand_began_at.load() >= kLongestPatience) {
            errand.finds_others_stuck_ = true;
        }
    }
    return found;
}

Status Courier::enlist(Errand& errand) {
    Couriers& all = couriers.get();
    bool is_new = false;
    {
        const Lock lock(all.mutex);
        Courier* courier = find(all, errand);
        is_new = courier == nullptr;
        if (is_new) {
            courier = new Courier(errand);
            if (courier == nullptr) return fail_out_of_memory();
            all.at_work.push_back(*courier);
        }
        if (const uint64_t id = errand.stream_.known_id()) courier->stream_id.store(id);
        errand.courier_ = Ref<Courier>(courier);
        errand.number_ = all.numbers.next();
        courier->queue.push_back(*Ref<Errand>(&errand).leak());
    }
    // With no thread to be had, as at exit, a wait that may overrun is better than none.
    if (is_new && errand.courier_->start() != EVT_OK) errand.courier_->perform();
    return EVT_OK;
}

void Courier::perform() {
    Couriers& all = couriers.get();
    const Lock lock(all.mutex);
    thread = this_thread_id();
    while (Errand* next = queue.pop_front()) {
        next->stage_ = Errand::Stage::kAsking;
        if (next->abandoned_) next->tell_stream_of_abandon(true);
        const Unlock unlock(all.mutex);
        errand_began_at.store(now_ns());
        Ref<Errand>::adopt(next)->perform();
        errand_began_at.store(kNever);
    }
    all.at_work.remove(*this);
}

Errand::Errand(Task task) : task_(task) {}
Errand::~Errand() = default;

Status Errand::send(Task task, Handle stream, Context& context, Ref<Errand>& errand) {
    Ref<Errand> made(new Errand(task));
    if (!made) return fail_out_of_memory();
    EVT_TRY(made->stream_.open(stream, &context));
    if (context.has_driver_lock()) {
        EVT_TRY(Courier::enlist(*made));
    } else {
        made->perform();
    }
    errand = std::move(made);
    return EVT_OK;
}

void Errand::wait_for_answer(int64_t patience_ns) const {
    if (is_answered()) return;
    // In a hang, a program that watches many streams must not spend its patience on each.
    const int64_t patience =
        finds_others_stuck_ ? kUsualErrand : std::max(patience_ns, kUsualErrand);
    const int64_t spin_ends = now_ns() + kLongestErrandSpin;
    for (int64_t began = kNever; !is_answered();) {
        began = std::min(began, courier_->errand_began_at.load());
        const int64_t now = now_ns();
        if (now - began >= patience) return;
        now < spin_ends ? static_cast<void>(sched_yield()) : nap(kUsualErrand / 4);
    }
}

Status Errand::take_answer(MarkerHold& marker) {
    assert(is_answered());
    if (answer_.is_pending()) marker = marker_;
    return answer_.repeat();
}

void Errand::abandon() {
    if (is_answered()) return;
    {
        const Lock lock(couriers->mutex);
        abandoned_ = true;
        if (stage_ == Stage::kAsking) tell_stream_of_abandon(true);
        // Letting go of a stream that has lost its handle destroys it, which can block.
        if (stage_ != Stage::kQueued || stream_.outlives_handle()) return;
        courier_->queue.remove(*this);
        stage_ = Stage::kOver;
    }
    stream_.close();
    Ref<Errand>::adopt(this); // lets go of the queue's reference
}

void Errand::tell_stream_of_abandon(bool is_asking) const {
    stream_.set_abandoned(task_ == Task::kQuery, is_asking ? courier_->thread : 0);
}

uint64_t Errand::stream_id() const {
    return courier_ && task_ != Task::kMarkContext ? courier_->stream_id.load() : 0;
}

Turn Errand::turn() const { return {reinterpret_cast<uintptr_t>(courier_.get()), number_}; }

// False if the errand was abandoned, after which it starts no driver call on the stream.
bool Errand::go_on_to(Stage stage) {
    if (!courier_) return true;
    const Lock lock(couriers->mutex);
    if (abandoned_ && stage != Stage::kOver) return false;
    if (abandoned_ && stage_ == Stage::kAsking) tell_stream_of_abandon(false);
    stage_ = stage;
    return true;
}

void Errand::perform() {
    answer_.save(task_ == Task::kMarkContext ? mark_context() : ask_stream());
    go_on_to(Stage::kOver);
    stream_.close();
    answered_.store(true);
}

// Creating an event blocks whenever a record would, but names no stream. So an errand that must not
// be caught in a record, long after its sender has gone, does its waiting there.
Status Errand::take_marker_to_record(bool wait_for_driver) {
    Context& context = *stream_.context;
    return wait_for_driver && courier_ ? create_marker(context, EVT_DISABLE_TIMING, marker_)
                                       : take_marker(context, EVT_DISABLE_TIMING, marker_);
}

Status Errand::ask_stream() {
    Context& context = *stream_.context;
    if (!go_on_to(Stage::kAsking)) return kPending;
    // Found first, so that a timeout can name the stream's zone even if the next call is stuck.
    if (courier_ && stream_.known_id() == 0 && context.probe_capture(stream_.native) == EVT_OK) {
        if (!go_on_to(Stage::kAsking)) return kPending;
        courier_->stream_id.store(stream_.id());
    }
    if (task_ != Task::kMark) {
        if (!go_on_to(Stage::kAsking)) return kPending;
        const Status status = context.query_stream(stream_.native);
        if (status == kCapturing) return fail_stream_capturing();
        if (status != kPending || task_ == Task::kQuery) return status;
    }
    EVT_TRY(take_marker_to_record(stream_.is_borrowed()));
    if (!go_on_to(Stage::kMarking)) return kPending;
    const Status status = marker_->record(stream_);
    EVT_TRY(status == kCapturing ? fail_stream_capturing() : status);
    // Couriers change threads, but mark a stream in the order that errands were sent.
    if (courier_) marker_->renumber(number_);
    return kPending;
}

Status Errand::mark_context() {
    Context& context = *stream_.context;
    if (!go_on_to(Stage::kAsking)) return kPending;
    // Before the check, so that no capture has a whole hang in which to begin unseen.
    EVT_TRY(take_marker_to_record(true));
    if (!go_on_to(Stage::kMarking)) return kPending;
    EVT_TRY(check_no_known_capture(context));
    Native follower = nullptr;
    const Status status = context.follow_all_work(follower);
    if (status == EVT_ERROR_UNSUPPORTED) return context.synchronize(); // an older driver
    EVT_TRY(status);
    StreamUse stream;
    stream.open_native(context, follower);
    EVT_TRY(marker_->record(stream));
    if (courier_) marker_->renumber(number_);
    return kPending;
}

} // namespace gpuevent
