// The wear of slots.
#include "core/context.hpp"
#include "events/event.hpp"
#include "support/catch.hpp"

namespace gpuevent {
namespace {

// Ages the slot that the next create will take to its last generation, then uses it up.
template <class Create, class Destroy, class SlotOf>
void check_retirement(Create create, Destroy destroy, SlotOf slot_of) {
    const Handle first = create();
    HandleSlot& slot = slot_of(first);
    REQUIRE(destroy(first) == EVT_OK);
    slot.word.store(word_of_generation(first_generation() - 1));

    const Handle last = create();
    REQUIRE(last.index() == first.index());
    REQUIRE(destroy(last) == EVT_OK);
    const Handle next = create();
    CHECK(next.index() != first.index());
    CHECK(destroy(first) == EVT_ERROR_INVALID_HANDLE);
    CHECK(destroy(next) == EVT_OK);
}

TEST_CASE("A slot is retired before its generation comes round again") {
    const auto create_context = [] {
        Handle made;
        REQUIRE(open_context(EVT_BACKEND_HOST, 0, made) == EVT_OK);
        return made;
    };
    const auto destroy_context = [](Handle handle) { return context_table.destroy(handle); };
    check_retirement(create_context, destroy_context,
                     [](Handle handle) -> HandleSlot& { return *context_table.peek(handle); });

    const Handle context = create_context();
    const auto create = [&] {
        Handle made;
        REQUIRE(create_event(context, EVT_DEFAULT, made) == EVT_OK);
        return made;
    };
    check_retirement(create, destroy_event,
                     [](Handle handle) -> HandleSlot& { return event_slots.at(handle.index()); });
    CHECK(destroy_context(context) == EVT_OK);
}

} // namespace
} // namespace gpuevent
