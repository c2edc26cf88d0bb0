// Events shared between real processes.
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <random>

#include "raw.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

using namespace test;
using namespace test::cuda;

namespace {

using Bytes = std::array<uint8_t, EVT_IPC_HANDLE_SIZE>;

void send_to(int socket, const Bytes& bytes = {}) {
    REQUIRE(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL) == EVT_IPC_HANDLE_SIZE);
}

bool receive_from(int socket, Bytes& bytes) {
    pollfd readable{socket, POLLIN, 0};
    return poll(&readable, 1, patience / ms) == 1 &&
           recv(socket, bytes.data(), bytes.size(), 0) == EVT_IPC_HANDLE_SIZE;
}

std::array<int, 2> socket_pair() {
    std::array<int, 2> pair{};
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair.data()) == 0);
    return pair;
}

// A child that runs the named case, at the other end of a socket.
class Peer {
public:
    explicit Peer(const char* case_name)
        : child_(case_name, {"GPUEVENT_TEST_SOCKET=" + std::to_string(sockets_[1])}) {
        close(sockets_[1]);
    }
    Peer(const Peer&) = delete;
    Peer& operator=(const Peer&) = delete;
    ~Peer() { close(sockets_[0]); }

    void send(const Bytes& bytes = {}) const { send_to(sockets_[0], bytes); }

    Bytes receive() {
        Bytes bytes{};
        if (!receive_from(sockets_[0], bytes)) FAIL(describe(child_.wait(second)));
        return bytes;
    }

    Child& child() { return child_; }

private:
    std::array<int, 2> sockets_ = socket_pair();
    Child child_;
};

struct AsPeer : OnCuda {
    int socket = std::stoi(std::getenv("GPUEVENT_TEST_SOCKET"));

    Bytes receive() const { // NOLINT(modernize-use-nodiscard): most messages only mark a step
        Bytes bytes{};
        REQUIRE(receive_from(socket, bytes));
        return bytes;
    }
};

Bytes exported_bytes(evt_event event) {
    Bytes bytes{};
    REQUIRE_OK(evt_ipc_export(event, bytes.data()));
    return bytes;
}

} // namespace

TEST_CASE_METHOD(AsPeer, "Child: imports an event", "[.][child]") {
    const Notifier notifier = make_notifier();
    Event event;
    send_to(socket);
    REQUIRE_OK(evt_ipc_open(nullptr, receive().data(), event.out()));
    for (int round = 0; round < 2; ++round) {
        receive();
        CHECK(state_of(event) == EVT_STATE_PENDING);
        CHECK_STATUS(evt_synchronize_for(event, 2 * ms), EVT_ERROR_TIMEOUT);
        REQUIRE_OK(evt_notifier_watch(notifier, event, 1));
        REQUIRE_OK(evt_stream_wait_event(stream, event, 0));
        CHECK_FALSE(is_idle(stream));
        send_to(socket);
        CHECK_OK(evt_synchronize_for(event, patience));
        CHECK_OK(evt_stream_synchronize_for(stream, patience));
        CHECK_OK(next_completion(notifier).status);
        send_to(socket);
    }
    double elapsed = 0;
    CHECK_STATUS(evt_elapsed_ms(event, event, &elapsed), EVT_ERROR_TIMING_DISABLED);

    Gate gate(stream);
    REQUIRE_OK(evt_record(event, stream));
    send_to(socket);
    receive();
    gate.open();
    CHECK_OK(evt_synchronize_for(event, patience));
}

TEST_CASE_METHOD(OnCuda, "Two processes wait for each other's records of one event",
                 "[cuda][ipc]") {
    const Event event = make_event(context, EVT_INTERPROCESS);
    Peer peer("Child: imports an event");
    peer.receive(); // its context exists, so no gate is closed while it starts
    peer.send(exported_bytes(event));
    for (int round = 0; round < 2; ++round) {
        Gate gate(stream);
        REQUIRE_OK(evt_record(event, stream));
        peer.send();
        peer.receive();
        gate.open();
        REQUIRE_OK(evt_synchronize_for(event, patience));
        peer.receive();
    }
    peer.receive();
    CHECK(state_of(event) == EVT_STATE_PENDING);
    peer.send();
    CHECK_OK(evt_synchronize_for(event, patience));
    const Outcome outcome = peer.child().wait();
    INFO(describe(outcome));
    CHECK(outcome.exit_code == 0);
}

TEST_CASE_METHOD(AsPeer, "Child: exports a pending event", "[.][child]") {
    const Event event = make_event(context, EVT_INTERPROCESS);
    const Bytes bytes = exported_bytes(event);
    const Gate gate(stream);
    REQUIRE_OK(evt_record(event, stream));
    send_to(socket, bytes);
    receive();
}

TEST_CASE_METHOD(OnCuda, "An exporter's death ends in a timeout or a refusal", "[cuda][ipc]") {
    Peer peer("Child: exports a pending event");
    const Bytes bytes = peer.receive();
    Event event;
    REQUIRE_OK(evt_ipc_open(context, bytes.data(), event.out()));
    REQUIRE(kill(peer.child().pid(), SIGKILL) == 0);
    REQUIRE(peer.child().wait().signal == SIGKILL);
    CHECK_STATUS(evt_synchronize_for(event, 20 * ms), EVT_ERROR_TIMEOUT);

    const Notifier notifier = make_notifier();
    REQUIRE_OK(evt_notifier_watch(notifier, event, 1));
    REQUIRE_OK(evt_notifier_cancel(notifier, 1));
    CHECK_STATUS(next_completion(notifier).status, EVT_ERROR_CANCELLED);

    Event late;
    const evt_status opened = evt_ipc_open(context, bytes.data(), late.out());
    if (opened == EVT_OK) {
        CHECK_STATUS(evt_synchronize_for(late, ms), EVT_ERROR_TIMEOUT);
    } else {
        CHECK_STATUS(opened, EVT_ERROR_INVALID_ARGUMENT);
    }
    CHECK_OK(evt_synchronize_for(recorded_event(stream), patience));
}

TEST_CASE_METHOD(OnCuda, "A slot outside the exporter's table never reaches the 13.0 driver",
                 "[cuda][ipc]") {
    needs_test_driver();
    auto info = sized<evt_device_info>();
    REQUIRE_OK(evt_context_info(context, &info));
    if (info.driver_version != 13000 || !on_x86_64) skip("only that driver's format is known");
    Peer peer("Child: exports a pending event");
    Bytes bytes = peer.receive();
    const uint64_t slot = 4096;
    std::memcpy(&bytes.at(2 * sizeof slot), &slot, sizeof slot);
    const int64_t opens = FAKE(calls)("cuIpcOpenEventHandle");
    CHECK_STATUS(evt_ipc_open(context, bytes.data(), Event().out()), EVT_ERROR_INVALID_ARGUMENT);
    CHECK(FAKE(calls)("cuIpcOpenEventHandle") == opens);
    peer.send();
    CHECK(peer.child().wait().exit_code == 0);
}

TEST_CASE_METHOD(OnCuda, "The exported bytes are the driver's own", "[cuda][ipc]") {
    const Event event =
        make_event(GENERATE(false, true) ? context.get() : nullptr, GENERATE(4U, 6U, 5U));
    const Bytes ours = exported_bytes(event);
    CHECK(state_of(event) == EVT_STATE_COMPLETE);
    REQUIRE_OK(evt_record(event, stream));
    Bytes drivers{};
    const Current current(raw_context);
    const auto get = reinterpret_cast<int (*)(void*, CUevent)>(exported("cuIpcGetEventHandle"));
    REQUIRE_CU(get(drivers.data(), native(event.get())));
    CHECK(ours == drivers);
}

TEST_CASE_METHOD(OnCuda, "Bytes that cannot be opened are refused with the reason", "[cuda][ipc]") {
    Bytes bytes{};
    CHECK_STATUS(evt_ipc_export(make_event(context, EVT_DISABLE_TIMING), bytes.data()),
                 EVT_ERROR_INVALID_ARGUMENT);
    CHECK_ERROR_MENTIONS("EVT_INTERPROCESS");

    const Event own = make_event(context, EVT_INTERPROCESS);
    Event opened;
    const auto open = [&] { return evt_ipc_open(context, bytes.data(), opened.out()); };
    bytes = exported_bytes(own);
    CHECK_STATUS(open(), EVT_ERROR_INVALID_ARGUMENT);
    CHECK_ERROR_MENTIONS("process");
    for (const int fill : {0x00, 0xff}) {
        bytes.fill(static_cast<uint8_t>(fill));
        CHECK_STATUS(open(), EVT_ERROR_INVALID_ARGUMENT);
    }
    std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): the run must be repeatable
    for (int i = 0; i < 20; ++i) {
        for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random());
        CHECK_STATUS(open(), EVT_ERROR_INVALID_ARGUMENT);
        CHECK(is_invalid(opened));
    }
}
