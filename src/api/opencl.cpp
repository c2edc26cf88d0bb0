#include "api/entry.hpp"
#include "backends/backend_choice.hpp"

using namespace gpuevent;

int32_t evt_have_opencl() { return opencl_has_platform() ? 1 : 0; }

int32_t evt_use_opencl() {
    evt_backend id = EVT_BACKEND_OPENCL;
    Backend* backend = nullptr;
    return load_backend(id, backend) == EVT_OK ? 1 : 0;
}

int32_t evt_have_amd_blas() { return opencl_has_amd_blas() ? 1 : 0; }

int32_t evt_have_amd_fft() { return opencl_has_amd_fft() ? 1 : 0; }

evt_status evt_set_use_opencl(int32_t on) {
    set_opencl_switch(on != 0);
    return EVT_OK;
}

evt_status evt_opencl_finish() { return enter(__func__, finish_opencl_queues); }
