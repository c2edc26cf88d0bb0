#include "run/notes.hpp"

namespace gpuevent::run {
namespace {

// A stream's queue holds about a thousand launches.
constexpr size_t kMostNotes = 1 << 15;
constexpr size_t kIdleStreamsKept = 256;

} // namespace

WatchedStream* Notes::find_stream(WatchedContext& context, CUstream handle, uint64_t stream_id) {
    const bool is_per_thread = reinterpret_cast<uintptr_t>(handle) == kPerThreadStream;
    const pthread_t thread = is_per_thread ? pthread_self() : pthread_t{};
    WatchedStream* stream = streams_.find(stream_id, [&](const WatchedStream& known) {
        return &known.context == &context && known.handle == handle && known.thread == thread;
    });
    if (stream != nullptr) return stream;
    stream = new WatchedStream(context);
    if (stream == nullptr) return nullptr;
    stream->key = stream_id;
    stream->handle = handle;
    stream->thread = thread;
    streams_.insert(*stream);
    ++stream_count_;
    return stream;
}

Note* Notes::begin(WatchedContext& context, CUstream handle, uint64_t stream_id,
                   const Note::Use& use) {
    const Lock lock(mutex_);
    WatchedStream* stream = find_stream(context, handle, stream_id);
    if (stream == nullptr) return nullptr;
    Note* note = context.spare_notes.pop_back();
    if (note == nullptr && context.note_count < kMostNotes) {
        note = new Note;
        ++context.note_count;
    }
    if (note == nullptr) {
        stream->has_gap.store(true);
        return nullptr;
    }
    // The watcher had the spare notes last. Taking the next one also writes to the one behind it.
    if (const Note* next = context.spare_notes.back()) prefetch(next->list_previous);
    note->use = use;
    note->use.facts.id = ++last_id_;
    note->use.stream = stream;
    note->use.is_raced = stream->calls_in_progress.fetch_add(1) > 0;
    note->use.follows_gap = stream->has_gap.load() && stream->has_gap.exchange(false);
    note->state.store(Note::State::kCalling, std::memory_order_relaxed);
    stream->calls_begun.store(stream->calls_begun.load() + 1, std::memory_order_relaxed);
    ++stream->notes_out;
    new_.push_back(*note);
    has_new_without_marks_ = has_new_without_marks_ || note->needs_quick_polls();
    return note;
}

void Notes::finish(Note& note, Note::State state) {
    WatchedStream& stream = *note.use.stream;
    if (state == Note::State::kVoid && note.use.follows_gap) stream.has_gap.store(true);
    stream.calls_in_progress.fetch_sub(1);
    note.state.store(state, std::memory_order_release);
}

void Notes::take_new(List<Note>& notes) {
    const Lock lock(mutex_);
    has_new_without_marks_ = false;
    while (Note* note = new_.pop_front()) notes.push_back(*note);
}

bool Notes::has_new() {
    const Lock lock(mutex_);
    return !new_.empty();
}

bool Notes::has_new_without_marks() {
    const Lock lock(mutex_);
    return has_new_without_marks_;
}

void Notes::give_back(List<Note>& notes) {
    if (notes.empty()) return;
    const Lock lock(mutex_);
    while (Note* note = notes.pop_front()) {
        WatchedStream* stream = note->use.stream;
        stream->context.spare_notes.push_back(*note);
        if (note->is_timed()) stream->samples_out.fetch_sub(1, std::memory_order_relaxed);
        if (--stream->notes_out > 0 || stream_count_ <= kIdleStreamsKept) continue;
        if (stream->has_gap.load()) continue;
        streams_.remove(*stream);
        --stream_count_;
        delete stream;
    }
}

bool Notes::has_gap(const WatchedContext& context) {
    const Lock lock(mutex_);
    bool found = false;
    streams_.for_each([&](const WatchedStream& stream) {
        found = found || (&stream.context == &context && stream.has_gap.load());
    });
    return found;
}

} // namespace gpuevent::run
