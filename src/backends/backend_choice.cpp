#include "backends/backend_choice.hpp"

#include <strings.h>

#include <cstdlib>

#include "base/process.hpp"

namespace gpuevent {
namespace {

constinit std::atomic<bool> opencl_off{false};

// The default backend once it has loaded, for each position of the OpenCL switch.
struct Defaults {
    std::atomic<Backend*> by_switch[2] = {};
};

constinit PerProcess<Defaults> defaults;

Status find_backend(evt_backend id, Backend*& backend) {
    switch (id) {
        case EVT_BACKEND_CUDA:
            backend = &cuda_backend();
            return EVT_OK;
        case EVT_BACKEND_HOST:
            backend = &host_backend();
            return EVT_OK;
        case EVT_BACKEND_OPENCL:
            if (opencl_backend() == nullptr) {
                return fail(
                    EVT_ERROR_UNSUPPORTED,
                    "this gpuevent was built without OpenCL; build it with -Dopencl=enabled");
            }
            if (opencl_off.load()) {
                return fail(EVT_ERROR_DISABLED,
                            "OpenCL is switched off; switch it on with evt_set_use_opencl(1)");
            }
            backend = opencl_backend();
            return EVT_OK;
        default:
            return fail(EVT_ERROR_INVALID_ARGUMENT, "%d is no EVT_BACKEND_ value", id);
    }
}

Status load_named_backend(evt_backend id, Backend*& backend) {
    backend = nullptr;
    EVT_TRY(find_backend(id, backend));
    return backend->load();
}

Status read_default_choice(evt_backend& id) {
    const char* choice = secure_getenv("GPUEVENT_BACKEND");
    id = EVT_BACKEND_CUDA;
    if (choice == nullptr || *choice == '\0') return EVT_OK;
    id = EVT_BACKEND_AUTO;
    for (const char* name : {"auto", "cuda", "opencl", "host"}) {
        if (strcasecmp(choice, name) == 0) return EVT_OK;
        ++id;
    }
    return fail(EVT_ERROR_INVALID_ARGUMENT,
                "GPUEVENT_BACKEND is \"%.100s\"; set it to auto, cuda, opencl or host", choice);
}

[[gnu::noinline]] Status choose_default(std::atomic<Backend*>& remembered, Backend*& backend) {
    evt_backend id = EVT_BACKEND_AUTO;
    EVT_TRY(read_default_choice(id));
    EVT_TRY(load_backend(id, backend));
    // The switch may have moved meanwhile.
    if (&remembered == &defaults->by_switch[opencl_off.load() ? 1 : 0]) remembered.store(backend);
    return EVT_OK;
}

} // namespace

Status load_backend(evt_backend& id, Backend*& backend) {
    if (id != EVT_BACKEND_AUTO) return load_named_backend(id, backend);
    for (id = EVT_BACKEND_CUDA; id != EVT_BACKEND_HOST; ++id) {
        const Status status = load_named_backend(id, backend);
        // A passing shortage must not decide the backend for good.
        if (status == EVT_OK || status == EVT_ERROR_OUT_OF_MEMORY) return status;
    }
    return load_named_backend(id, backend);
}

Status load_default_backend(Backend*& backend) {
    std::atomic<Backend*>& remembered = defaults->by_switch[opencl_off.load() ? 1 : 0];
    backend = remembered.load();
    return backend != nullptr ? EVT_OK : choose_default(remembered, backend);
}

bool environment_allows_cuda() {
    evt_backend id = EVT_BACKEND_AUTO;
    return read_default_choice(id) == EVT_OK && (id == EVT_BACKEND_AUTO || id == EVT_BACKEND_CUDA);
}

Backend& backend_of(const Context& context) {
    if (context.backend() == EVT_BACKEND_CUDA) return cuda_backend();
    return context.backend() == EVT_BACKEND_OPENCL ? *opencl_backend() : host_backend();
}

void set_opencl_switch(bool on) { opencl_off.store(!on); }

} // namespace gpuevent
