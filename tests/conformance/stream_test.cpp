#include "support/test.hpp"

using namespace test;

TEST_CASE_METHOD(OnDevice, "A stream is busy until its work is done", "[stream]") {
    Gate gate(stream);
    CHECK_HELD(gate, !is_idle(stream));
    gate.open();
    CHECK_OK(evt_stream_synchronize(stream));
    CHECK(is_idle(stream));
}
