#include "api/sized_struct.hpp"
#include "backends/backend_choice.hpp"
#include "core/context.hpp"

using namespace gpuevent;

uint32_t evt_version() {
    return EVT_VERSION_MAJOR << 16 | EVT_VERSION_MINOR << 8 | EVT_VERSION_PATCH;
}

const char* evt_status_name(evt_status status) { return status_name(status); }

const char* evt_last_error() { return last_error(); }

int32_t evt_last_driver_error() { return last_driver_error(); }

evt_status evt_device_count(evt_backend backend, int32_t* count) {
    return enter(__func__, [&] {
        EVT_TRY(reset(count, "count", 0));
        Backend* loaded = nullptr;
        EVT_TRY(load_backend(backend, loaded));
        *count = loaded->device_count();
        return EVT_OK;
    });
}

evt_status evt_backend_describe(evt_backend backend, evt_backend_info* info) {
    return enter(__func__, [&] {
        return fill_struct(info, "info", {}, [&](evt_backend_info& filled) {
            Backend* found = nullptr;
            const Status status = load_backend(backend, found);
            filled.backend = backend;
            if (found != nullptr) found->describe(filled);
            return status;
        });
    });
}

evt_status evt_device_describe(evt_backend backend, int32_t device, evt_device_info* info) {
    return enter(__func__, [&] {
        return fill_struct(info, "info", {}, [&](evt_device_info& filled) {
            return describe_device(backend, device, filled);
        });
    });
}
