#pragma once

#include "backends/backend.hpp"
#include "backends/opencl/delay.hpp"
#include "base/list.hpp"

namespace gpuevent::opencl {

// One device of a cl_context: each has its own clock, so its events go with no other's.
class OpenClContext final : public Context, public ListNode<OpenClContext> {
public:
    OpenClContext(OwnedContext&& context, cl_device_id device, int32_t number, bool wrapped);
    ~OpenClContext() override;

    [[nodiscard]] cl_context handle() const { return context_.get(); }
    [[nodiscard]] cl_device_id device_id() const { return device_id_; }

    Status check_alive() override { return check_running(); }
    Status describe(evt_device_info& info) override;
    Status synchronize() override;
    Status follow_all_work(Native& stream) override;

    Status create_stream(uint32_t flags, int32_t priority, Native& stream) override;
    void destroy_stream(Native stream, bool borrowed) override;
    Status lend_stream(Native stream, Native& lent) override;
    Status stream_id(Native stream, uint64_t& id) override;
    Status query_stream(Native stream) override;
    Status delay(Native stream, int64_t ns) override;

    Status create_event(uint32_t flags, Native& event) override;
    Status borrow_event(Native event) override;
    void destroy_event(Native event, bool borrowed) override;
    Status record(Native stream, Context& owner, Native& event, InCapture mode) override;
    Status wait_event(Native stream, Context& owner, Native event, InCapture mode) override;
    Status elapsed(Native start, Context& owner, Native end, double& ms) override;
    Status query_event(Native event) override;

private:
    Status resolve(Native stream, cl_command_queue& queue);
    Status own_queue(std::atomic<cl_command_queue>& kept, cl_command_queue& queue);

    OwnedContext context_;
    cl_device_id device_id_;
    std::atomic<cl_command_queue> default_queue_{nullptr};
    std::atomic<cl_command_queue> follower_queue_{nullptr};
    Delays delays_;
};

// Takes a context that is going away off the backend's list.
void forget_context(OpenClContext& context);

EVT_FAILS Status fail_other_context(const char* object);

} // namespace gpuevent::opencl
