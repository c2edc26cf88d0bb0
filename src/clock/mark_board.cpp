#include "clock/mark_board.hpp"

#include <cassert>

namespace gpuevent {

MarkHold& MarkHold::operator=(MarkHold&& other) noexcept {
    std::swap(board_, other.board_);
    std::swap(id_, other.id_);
    std::swap(first_count_, other.first_count_);
    std::swap(launched_, other.launched_);
    return *this;
}

MarkHold::~MarkHold() {
    if (board_ == nullptr) return;
    // A graph keeps its holds until its last replay is over, so its marks have nothing left to run.
    board_->give_back(id_, launched_ ? first_count_ + 1 : latest_pass(board_->memory(), id_).count);
}

Status MarkHold::launch(Native stream) {
    assert(!launched_);
    EVT_TRY(board_->marks().launch(stream, id_, false));
    launched_ = true;
    return EVT_OK;
}

bool MarkHold::find_time(uint64_t& time) const {
    const MarkPass pass = latest_pass(board_->memory(), id_);
    time = pass.time;
    return pass.count != first_count_;
}

Status MarkBoard::of(Context& context, MarkBoard*& board) {
    board = context.attachment<MarkBoard>();
    if (board == nullptr) return fail_out_of_memory();
    if (board->memory_.load() != nullptr) return EVT_OK;
    const MarkMemory* memory = nullptr;
    EVT_TRY(board->marks_.load(memory));
    board->memory_.store(memory);
    return EVT_OK;
}

Status MarkBoard::take(MarkHold& hold) {
    assert(!hold);
    const Lock lock(mutex_);
    if (!returned_) returned_ = zeroed_buffer<Returned>(EVT_MAX_TRACE_MARKS);
    if (!returned_) return fail_out_of_memory();
    const bool all_used = never_used_ == EVT_MAX_TRACE_MARKS;
    uint32_t id = 0;
    bool found = false;
    for (uint32_t tries = all_used ? returned_count_ : std::min(returned_count_, 1U);
         tries > 0 && !found; --tries) {
        found = reuse_oldest(id);
    }
    if (!found && all_used) {
        return fail(EVT_ERROR_LIMIT,
                    "zones in this context have %d begins and ends, which is the limit; destroy "
                    "graphs that are no longer needed, or trace fewer kernels",
                    EVT_MAX_TRACE_MARKS);
    }
    hold.board_ = this;
    hold.id_ = found ? id : never_used_++;
    hold.first_count_ = latest_pass(memory(), hold.id_).count;
    return EVT_OK;
}

// One whose launch is still queued goes to the back, so that it does not hold up the others.
bool MarkBoard::reuse_oldest(uint32_t& id) {
    id = std::exchange(oldest_, returned_[oldest_].next);
    --returned_count_;
    if (passes_between(returned_[id].due_count, latest_pass(memory(), id).count) >= 0) return true;
    append(id);
    return false;
}

void MarkBoard::append(uint32_t id) {
    (returned_count_++ == 0 ? oldest_ : returned_[newest_].next) = id;
    newest_ = id;
}

void MarkBoard::give_back(uint32_t id, uint32_t due_count) {
    const Lock lock(mutex_);
    returned_[id].due_count = due_count;
    append(id);
}

} // namespace gpuevent
