#include "wait/notifier.hpp"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "events/query.hpp"
#include "wait/poller.hpp"

namespace gpuevent {

constinit NotifierTable notifier_table;

namespace {

struct Service {
    Mutex mutex;
    Owned<Poller> poller;
    size_t notifiers = 0;
    size_t watches = 0;
};

constinit PerProcess<Service> service;

// Raw system calls, since the C library's are cancellation points and we hold a lock.
void make_readable(int descriptor) {
    const uint64_t one = 1;
    syscall(SYS_write, descriptor, &one, sizeof one);
}

void make_unreadable(int descriptor) {
    uint64_t count = 0;
    syscall(SYS_read, descriptor, &count, sizeof count);
}

// ThreadSanitizer misses a raw close, and then reports a race when the number is reused.
void close_uncancelled(int descriptor) {
    int saved = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved);
    close(descriptor);
    pthread_setcancelstate(saved, nullptr);
}

Status start_poller(Service& shared) {
    if (shared.poller) return EVT_OK;
    Owned<Poller> poller(new Poller(shared.mutex));
    if (!poller) return fail_out_of_memory();
    EVT_TRY(poller->start());
    shared.poller = std::move(poller);
    return EVT_OK;
}

} // namespace

Notifier::Notifier(Extra& /*extra*/, int descriptor) : descriptor_(descriptor) {
    const Lock lock(service->mutex);
    ++service->notifiers;
}

Notifier::~Notifier() {
    Service& shared = service.get();
    Owned<Poller> retired; // joined once the lock is free
    {
        const Lock lock(shared.mutex);
        pending_.for_each([this](Watch& watch) { complete(watch, EVT_ERROR_CANCELLED, 0); });
        shared.watches -= completed_.size();
        if (--shared.notifiers == 0) retired = std::move(shared.poller);
    }
    while (const Watch* watch = completed_.pop_front()) delete watch;
    close_uncancelled(descriptor_);
}

Status Notifier::watch_event(Handle event, uint64_t tag) {
    HeldRecord record;
    EVT_TRY(hold_record(event, record));
    EVT_TRY(check_runs(record));
    return watch(record.phase == Phase::kComplete ? MarkerHold() : std::move(record.marker), tag);
}

Status Notifier::watch_stream(Handle stream, uint64_t tag) {
    StreamUse use;
    EVT_TRY(use.open(stream));
    MarkerHold marker;
    EVT_TRY(mark_stream(use, EVT_DISABLE_TIMING, marker));
    return watch(std::move(marker), tag);
}

Status Notifier::watch(MarkerHold marker, uint64_t tag) {
    Owned<Watch> watch(new Watch);
    if (!watch) return fail_out_of_memory();
    watch->key = tag;
    watch->notifier = this;
    watch->marker = std::move(marker);

    Service& shared = service.get();
    const Lock lock(shared.mutex);
    if (shared.watches == EVT_MAX_WATCHES) {
        return fail(EVT_ERROR_LIMIT,
                    "%d watches are pending or undrained, which is the limit; drain the notifiers",
                    EVT_MAX_WATCHES);
    }
    EVT_TRY(start_poller(shared));
    if (watch->marker) {
        EVT_TRY(shared.poller->add(*watch));
        pending_.insert(*watch.release());
    } else {
        enqueue(*watch.release());
    }
    ++shared.watches;
    return EVT_OK;
}

void Notifier::cancel_watches(uint64_t tag) {
    const Lock lock(service->mutex);
    while (Watch* watch = pending_.find(tag)) complete(*watch, EVT_ERROR_CANCELLED, 0);
}

size_t Notifier::drain(std::span<evt_completion> completions) {
    const Lock lock(service->mutex);
    size_t count = 0;
    for (; count < completions.size() && !completed_.empty(); ++count) {
        const Owned<Watch> watch(completed_.pop_front());
        completions[count] = {watch->key, watch->status, watch->driver_error};
    }
    service->watches -= count;
    if (count > 0 && completed_.empty()) make_unreadable(descriptor_);
    return count;
}

void Notifier::complete(Watch& watch, Status status, int32_t driver_error) {
    service->poller->remove(watch);
    pending_.remove(watch);
    watch.status = status;
    watch.driver_error = driver_error;
    // Before anyone hears of it: the caller may then record in place, or destroy the context.
    watch.marker = {};
    enqueue(watch);
}

void Notifier::enqueue(Watch& watch) {
    completed_.push_back(watch);
    if (completed_.size() == 1) make_readable(descriptor_);
}

Status create_notifier(Handle& notifier) {
    const int descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (descriptor < 0) {
        return fail_in_system(EVT_ERROR_OUT_OF_MEMORY, "cannot open a descriptor", errno);
    }
    const Status status = notifier_table.create(notifier, descriptor);
    if (status != EVT_OK) close_uncancelled(descriptor);
    return status;
}

} // namespace gpuevent
