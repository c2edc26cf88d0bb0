// A program's own OpenCL calls and objects. The loader is not linked, so that tests can see when
// the library loads it.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

#include <string>
#include <vector>

#include "support/test.hpp"

#define CL(name) (reinterpret_cast<decltype(&::name)>(::test::opencl::address_of(#name)))
#define REQUIRE_CL(call) REQUIRE((call) == CL_SUCCESS)

namespace test::opencl {

constexpr const char* stand_in_loader =
    "GPUEVENT_OPENCL_LIBRARY=" OPENCL_STAND_INS "/libstand_in_loader.so";

inline void* address_of(const char* name) {
    static void* const loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    return dlsym(loader, name);
}

inline cl_context native(evt_context context) {
    void* lent = nullptr;
    REQUIRE_OK(evt_context_native(context, &lent));
    return static_cast<cl_context>(lent);
}

inline cl_command_queue native(evt_stream stream) {
    void* lent = nullptr;
    REQUIRE_OK(evt_stream_native(stream, &lent));
    return static_cast<cl_command_queue>(lent);
}

inline cl_event native(evt_event event) {
    void* lent = nullptr;
    REQUIRE_OK(evt_native(event, &lent));
    return static_cast<cl_event>(lent);
}

template <class Value, class Function, class Object>
Value property(Function get, Object object, cl_uint name) {
    Value value[1] = {};
    REQUIRE_CL(get(object, name, sizeof value, static_cast<void*>(value), nullptr));
    return value[0];
}

inline cl_device_id device_id(int32_t device = 0) {
    return property<cl_device_id>(CL(clGetContextInfo), native(open_context(device)),
                                  CL_CONTEXT_DEVICES);
}

inline cl_uint references(cl_context context) {
    return property<cl_uint>(CL(clGetContextInfo), context, CL_CONTEXT_REFERENCE_COUNT);
}

inline cl_int execution_status(cl_event event) {
    return property<cl_int>(CL(clGetEventInfo), event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

// A cl_context of the program's, wrapped. What is made through it is released with it.
class OwnContext {
public:
    explicit OwnContext(const std::vector<cl_device_id>& devices = {device_id()})
        : device(devices[0]) {
        cl_int error = CL_SUCCESS;
        raw = CL(clCreateContext)(nullptr, static_cast<cl_uint>(devices.size()), devices.data(),
                                  nullptr, nullptr, &error);
        REQUIRE_CL(error);
        REQUIRE_OK(evt_context_wrap(EVT_BACKEND_OPENCL, raw, context.out()));
    }
    OwnContext(const OwnContext&) = delete;
    OwnContext& operator=(const OwnContext&) = delete;
    ~OwnContext() {
        context.reset();
        for (cl_event event : user_events_) CL(clSetUserEventStatus)(event, CL_COMPLETE);
        for (cl_command_queue queue : queues_) CL(clReleaseCommandQueue)(queue);
        for (cl_event event : user_events_) CL(clReleaseEvent)(event);
        CL(clReleaseContext)(raw);
    }

    cl_command_queue make_queue(
        cl_command_queue_properties properties = CL_QUEUE_PROFILING_ENABLE) {
        cl_int error = CL_SUCCESS;
        cl_command_queue queue = CL(clCreateCommandQueue)(raw, device, properties, &error);
        if (error == CL_INVALID_QUEUE_PROPERTIES) skip("the device has no such queue");
        REQUIRE_CL(error);
        return queues_.emplace_back(queue);
    }

    [[nodiscard]] Stream wrap(cl_command_queue queue) const {
        Stream stream;
        REQUIRE_OK(evt_stream_wrap(context, queue, stream.out()));
        return stream;
    }

    [[nodiscard]] Event wrap(cl_event raw_event) const {
        Event event;
        REQUIRE_OK(evt_wrap(context, raw_event, EVT_DEFAULT, event.out()));
        return event;
    }

    cl_event make_user_event() {
        cl_int error = CL_SUCCESS;
        cl_event event = CL(clCreateUserEvent)(raw, &error);
        REQUIRE_CL(error);
        return user_events_.emplace_back(event);
    }

    cl_device_id device; // of the next queue
    cl_context raw = nullptr;
    Context context;

private:
    std::vector<cl_command_queue> queues_;
    std::vector<cl_event> user_events_;
};

} // namespace test::opencl
