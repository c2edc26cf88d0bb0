// The containers, each beside a standard one, and the wear of slots.
#include <map>
#include <random>
#include <set>
#include <vector>

#include "core/context.hpp"
#include "core/event.hpp"
#include "support/catch.hpp"
#include "wait/watch.hpp"

namespace gpuevent {
namespace {

struct Item : HashNode<Item> {
    bool present = false;
};

TEST_CASE("The hash table finds what a multiset finds") {
    std::mt19937_64 random(6);
    std::vector<Item> items(2000);
    HashTable<Item> table;
    std::multiset<uint64_t> keys;
    for (int step = 0; step < 10000; ++step) {
        Item& item = items[random() % items.size()];
        if (std::exchange(item.present, !item.present)) {
            table.remove(item);
            keys.erase(keys.find(item.key));
        } else {
            item.key = random() % 1500 << 20;
            table.insert(item);
            keys.insert(item.key);
        }
        const uint64_t key = random() % 1500 << 20;
        REQUIRE((table.find(key) != nullptr) == keys.contains(key));
    }
    size_t visited = 0;
    table.for_each([&](const Item&) { ++visited; });
    CHECK(visited == keys.size());
}

TEST_CASE("A lane's first watch is its earliest, in whatever order they come and go") {
    std::mt19937_64 random(7);
    std::vector<Watch> watches(300);
    Lane lane;
    std::map<std::pair<uint64_t, uint64_t>, Watch*> expected;
    for (uint64_t step = 0; step < 5000; ++step) {
        Watch& watch = watches[random() % watches.size()];
        if (watch.lane != nullptr) {
            lane.remove(watch);
            expected.erase({watch.order, watch.arrival});
        } else {
            watch.order = random() % 100;
            watch.arrival = step;
            REQUIRE(lane.add(watch) == EVT_OK);
            expected[{watch.order, watch.arrival}] = &watch;
        }
        if (!expected.empty()) REQUIRE(&lane.first() == expected.begin()->second);
    }
}

// Ages the slot that the next create will take to its last generation, then uses it up.
template <class Create, class Destroy, class SlotOf>
void check_retirement(Create create, Destroy destroy, SlotOf slot_of) {
    const Handle first = create();
    SlotHeader& slot = slot_of(first);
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
                     [](Handle handle) -> SlotHeader& { return *context_table.peek(handle); });

    const Handle context = create_context();
    const auto create = [&] {
        Handle made;
        REQUIRE(create_event(context, EVT_DEFAULT, made) == EVT_OK);
        return made;
    };
    check_retirement(create, destroy_event,
                     [](Handle handle) -> SlotHeader& { return event_slots.at(handle.index()); });
    CHECK(destroy_context(context) == EVT_OK);
}

} // namespace
} // namespace gpuevent
