// The real OpenCL loader, behind functions that count its calls, fail one of them, and keep a
// ledger of the library's references. The library gets them from dlsym, which the linker wraps.
#include <dlfcn.h>

#include <atomic>
#include <mutex>
#include <set>
#include <string_view>
#include <tuple>

#include "backends/opencl/loader.hpp"
#include "driver.hpp"
#include "support/target.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
extern "C" void* __real_dlsym(void* library, const char* name);

// The program's own call, which is neither counted nor failed.
#define OWN_CL(name) \
    reinterpret_cast<decltype(&::name)>(__real_dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))

namespace test {
namespace {

// The one error that any OpenCL function may give.
constexpr cl_int injected_code = CL_OUT_OF_HOST_MEMORY;

#define NAME_OF(name) #name,
constexpr std::array names{EVT_OPENCL_FUNCTIONS(NAME_OF)};
#undef NAME_OF

constexpr size_t index_of(std::string_view function) {
    size_t index = 0;
    while (index < names.size() && function != names[index]) ++index;
    return index;
}

struct Function {
    std::atomic<void*> real;
    std::atomic<int64_t> calls;
    std::atomic<int64_t> failing_call;
};

std::array<Function, names.size()> real_functions;
std::atomic<bool> failed;

// The references that the library holds to the objects of one type.
class Ledger {
public:
    void add(void* object) {
        const std::lock_guard lock(mutex_);
        references_.insert(object);
    }

    bool remove(void* object) {
        const std::lock_guard lock(mutex_);
        const auto found = references_.find(object);
        if (found == references_.end()) return false;
        references_.erase(found);
        return true;
    }

    int64_t total() {
        const std::lock_guard lock(mutex_);
        return static_cast<int64_t>(references_.size());
    }

private:
    std::mutex mutex_;
    std::multiset<void*> references_;
};

template <class Object>
Ledger ledger;

template <size_t Index, class Signature>
struct Interposed;

template <size_t Index, class Result, class... Arguments>
struct Interposed<Index, Result(Arguments...)> {
    static Result call(Arguments... arguments) {
        constexpr std::string_view name = names[Index];
        Function& function = real_functions[Index];
        const auto real = reinterpret_cast<Result (*)(Arguments...)>(function.real.load());
        const bool fails = ++function.calls == function.failing_call;
        if (fails) failed = true;
        [[maybe_unused]] const auto last =
            std::get<sizeof...(Arguments) - 1>(std::tie(arguments...));

        if constexpr (name.starts_with("clCreate")) {
            if (fails) *last = injected_code;
            Result made = fails ? nullptr : real(arguments...);
            if (made != nullptr) ledger<Result>.add(made);
            return made;
        } else if constexpr (name.starts_with("clRelease")) {
            if (!report(ledger<Arguments...>.remove(last), names[Index],
                        TEST_HERE("only what is held is released"), false)) {
                return CL_INVALID_VALUE;
            }
            // One that fails still releases, for a caller has no way to put it right.
            const cl_int error = real(last);
            return fails ? injected_code : error;
        } else {
            const cl_int error = fails ? injected_code : real(arguments...);
            if (error != CL_SUCCESS) return error;
            if constexpr (name.starts_with("clRetain")) ledger<Arguments...>.add(last);
            if constexpr (name.starts_with("clEnqueue")) {
                if (last != nullptr) ledger<cl_event>.add(*last);
            }
            return CL_SUCCESS;
        }
    }
};

void* interpose(const char* name, void* real) {
#define INTERPOSED(name) \
    reinterpret_cast<void*>(&Interposed<index_of(#name), decltype(::name)>::call),
    static const std::array interposed{EVT_OPENCL_FUNCTIONS(INTERPOSED)};
#undef INTERPOSED
    const size_t index = index_of(name);
    if (real == nullptr || index == names.size()) return real;
    real_functions[index].real = real;
    return interposed[index];
}

cl_context native_of(evt_context context) {
    void* native = nullptr;
    CHECK_OK(evt_context_native(context, &native));
    return static_cast<cl_context>(native);
}

cl_device_id device_of(cl_context context) {
    cl_device_id devices[1] = {};
    EXPECT(OWN_CL(clGetContextInfo)(context, CL_CONTEXT_DEVICES, sizeof devices,
                                    static_cast<void*>(devices), nullptr) == CL_SUCCESS);
    return devices[0];
}

// One for the life of the process, since a GPU's is slow to make.
cl_context own_context() {
    static auto* const context = [] {
        cl_device_id device = device_of(native_of(open_context()));
        return OWN_CL(clCreateContext)(nullptr, 1, &device, nullptr, nullptr, nullptr);
    }();
    return context;
}

// Out of order if the device can be, and with the event held back, for those take the most calls.
class OpenClNatives final : public Natives {
public:
    explicit OpenClNatives(cl_context owner)
        : gate_(OWN_CL(clCreateUserEvent)(owner, nullptr)),
          queue_(make_queue(owner, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)) {
        if (queue_ == nullptr) queue_ = make_queue(owner, 0);
        EXPECT(OWN_CL(clEnqueueMarkerWithWaitList)(queue_, 1, &gate_, &marker_) == CL_SUCCESS);
        context = owner;
        stream = queue_;
        event = marker_;
    }
    OpenClNatives(const OpenClNatives&) = delete;
    OpenClNatives& operator=(const OpenClNatives&) = delete;
    ~OpenClNatives() override {
        OWN_CL(clSetUserEventStatus)(gate_, CL_COMPLETE);
        OWN_CL(clFinish)(queue_);
        OWN_CL(clReleaseEvent)(marker_);
        OWN_CL(clReleaseEvent)(gate_);
        OWN_CL(clReleaseCommandQueue)(queue_);
    }

private:
    static cl_command_queue make_queue(cl_context owner, cl_command_queue_properties properties) {
        return OWN_CL(clCreateCommandQueue)(owner, device_of(owner), properties, nullptr);
    }

    cl_event gate_;
    cl_command_queue queue_;
    cl_event marker_ = nullptr;
};

class OpenClDriver final : public Driver {
public:
    // Trials then find PoCL in memory, which saves most of their time. This starts nothing.
    OpenClDriver() { dlopen("libpocl.so.2", RTLD_NOW); }

    std::span<const char* const> functions() override { return names; }
    int64_t calls(const char* function) override {
        return real_functions[index_of(function)].calls;
    }
    void fail(const char* function, int64_t nth) override {
        failed = false;
        real_functions[index_of(function)].failing_call = nth > 0 ? calls(function) + nth : 0;
    }
    bool has_failed() override { return failed; }
    Error injected_error() override { return {injected_code, EVT_ERROR_OUT_OF_MEMORY}; }

    // What is left is the opened context, and its default queue, which holds the context too.
    Holdings holdings() override {
        void* default_queue = nullptr;
        CHECK_OK(evt_stream_native(nullptr, &default_queue));
        EXPECT(eventually([] { return is_idle(nullptr); }));
        CHECK_OK(evt_opencl_finish());
        return {{{.kind = "contexts", .count = ledger<cl_context>.total(), .limit = 2},
                 {.kind = "queues", .count = ledger<cl_command_queue>.total(), .limit = 1},
                 {.kind = "events", .count = ledger<cl_event>.total(), .limit = 0},
                 {.kind = "programs", .count = ledger<cl_program>.total(), .limit = 0},
                 {.kind = "kernels", .count = ledger<cl_kernel>.total(), .limit = 1}}};
    }

    // A wrapped one goes with its last child, so a leak of anything in it shows.
    Context make_context() override {
        Context context;
        CHECK_OK(evt_context_wrap(EVT_BACKEND_OPENCL, own_context(), context.out()));
        return context;
    }

    std::unique_ptr<Natives> make_natives(evt_context /*context*/) override {
        return std::make_unique<OpenClNatives>(own_context());
    }
};

} // namespace

Driver& opencl_driver() {
    static OpenClDriver the_driver;
    return the_driver;
}

} // namespace test

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
extern "C" void* __wrap_dlsym(void* library, const char* name) {
    return test::interpose(name, __real_dlsym(library, name));
}
