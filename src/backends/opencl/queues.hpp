#pragma once

// The queues that we made or wrapped. The core names one by its cl_command_queue.

#include "backends/opencl/reference.hpp"
#include "base/vector.hpp"

namespace gpuevent::opencl {

// Each success is undone by one drop_queue.
[[nodiscard]] Status create_queue(cl_context context, cl_device_id device, cl_command_queue& queue);
[[nodiscard]] Status borrow_queue(cl_context context, cl_device_id device, cl_command_queue queue);
void drop_queue(cl_command_queue queue);

// For a queue that has not been dropped.
uint64_t id_of_queue(cl_command_queue queue);
[[nodiscard]] Status query_queue(cl_command_queue queue); // EVT_OK if it is idle, else kPending

// Marks the work so far on the context's queues; with a null context, on all of them. One queue's
// failure does not keep the others from being marked.
[[nodiscard]] Status mark_queues(cl_context context, Vector<OwnedEvent>& ends);
// Waits for that work.
[[nodiscard]] Status drain_queues(cl_context context);

} // namespace gpuevent::opencl
