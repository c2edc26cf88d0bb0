#pragma once

#include <utility>

#include "backends/opencl/loader.hpp"

namespace gpuevent::opencl {

// Owns one reference to an OpenCL object, or none.
template <class Object, auto Release>
class Reference {
public:
    Reference() = default;
    explicit Reference(Object object) : object_(object) {}
    Reference(Reference&& other) noexcept : object_(other.leak()) {}
    Reference& operator=(Reference&& other) noexcept {
        std::swap(object_, other.object_);
        return *this;
    }
    ~Reference() {
        if (object_ != nullptr && !has_shut_down()) (driver.*Release)(object_);
    }

    [[nodiscard]] Object get() const { return object_; }
    // For an empty one to be filled by an enqueue.
    Object* out() { return &object_; }
    Object leak() { return std::exchange(object_, nullptr); }
    explicit operator bool() const { return object_ != nullptr; }

private:
    Object object_ = nullptr;
};

using OwnedContext = Reference<cl_context, &Functions::clReleaseContext>;
using OwnedQueue = Reference<cl_command_queue, &Functions::clReleaseCommandQueue>;
using OwnedEvent = Reference<cl_event, &Functions::clReleaseEvent>;
using OwnedProgram = Reference<cl_program, &Functions::clReleaseProgram>;
using OwnedKernel = Reference<cl_kernel, &Functions::clReleaseKernel>;

} // namespace gpuevent::opencl
