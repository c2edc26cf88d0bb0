// Which calls of the C ABI an Event makes from a raw stream. This program stands in for the
// library.
#include <gpuevent/gpuevent.hpp>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

namespace {

// One letter a call: Create, Wrap, Record, Unwrap, Destroy.
std::array<char, 16> calls;
std::size_t call_count;
char failing_call;
std::uint32_t created_flags;
std::size_t allocations;
int failures;

char target;
template <class Pointer>
Pointer some() {
    return reinterpret_cast<Pointer>(&target);
}

evt_status log_call(char letter) {
    calls.at(call_count++) = letter;
    return letter == failing_call ? EVT_ERROR_DRIVER : EVT_OK;
}

void expect(bool condition, const char* what) {
    if (condition) return;
    std::fprintf(stderr, "failed: %s (calls: %s)\n", what, calls.data());
    failures++;
}

void expect_calls(CUstream_st* stream, char failing, const char* expected) {
    calls = {};
    call_count = 0;
    allocations = 0;
    failing_call = failing;
    try {
        const gpuevent::Event event(stream);
        expect(failing == 0, "a failure is thrown");
        expect(allocations == 0, "nothing is allocated");
        expect(created_flags == EVT_DISABLE_TIMING, "the event is untimed");
    } catch (const gpuevent::Error& error) {
        expect(failing != 0, "only a failure is thrown");
        expect(error.status() == EVT_ERROR_DRIVER, "the error has the status");
        expect(error.driver_error() == 999, "the error has the driver's code");
        expect(std::strcmp(error.what(), "NAME: reason") == 0, "the error has the message");
    }
    expect(std::strcmp(calls.data(), expected) == 0, expected);
}

} // namespace

void* operator new(std::size_t size) {
    allocations++;
    if (void* memory = std::malloc(size)) return memory;
    throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

const char* evt_status_name(evt_status /*status*/) { return "NAME"; }
const char* evt_last_error() { return "reason"; }
int32_t evt_last_driver_error() { return 999; }

evt_status evt_create(evt_context /*context*/, uint32_t flags, evt_event* event) {
    created_flags = flags;
    *event = some<evt_event>();
    return log_call('C');
}
evt_status evt_stream_wrap(evt_context /*context*/, void* /*native*/, evt_stream* stream) {
    *stream = some<evt_stream>();
    return log_call('W');
}
evt_status evt_record(evt_event /*event*/, evt_stream /*stream*/) { return log_call('R'); }
evt_status evt_stream_destroy(evt_stream /*stream*/) { return log_call('U'); }
evt_status evt_destroy(evt_event /*event*/) { return log_call('D'); }

int main() {
    auto* const stream = some<CUstream_st*>();
    expect_calls(stream, 0, "CWRUD");
    expect_calls(nullptr, 0, "CRD");
    expect_calls(stream, 'C', "C");
    expect_calls(stream, 'W', "CWD");
    expect_calls(stream, 'R', "CWRUD");
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
