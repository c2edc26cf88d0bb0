#include "core/stream_label.hpp"

#include "base/mutex.hpp"
#include "base/process.hpp"

namespace gpuevent {
namespace {

constinit PerProcess<Mutex> names_mutex;

} // namespace

Status StreamLabel::set_name(std::string_view name) {
    Buffer<char> copy = duplicate_text(name);
    if (!copy) return fail_out_of_memory();
    const Lock lock(names_mutex.get());
    name_ = std::move(copy);
    return EVT_OK;
}

void StreamLabel::copy_name(Name& name) const {
    const Lock lock(names_mutex.get());
    copy_text(name, name_ ? name_.get() : "");
}

Status LazyLabel::get(int32_t device, const void* native, Ref<StreamLabel>& label) {
    if (label_.load() == nullptr) [[unlikely]] {
        // The low two bits of a real id name its backend, which is never 0.
        Ref<StreamLabel> made(new StreamLabel(device, reinterpret_cast<uintptr_t>(native) << 2));
        if (!made) return fail_out_of_memory();
        StreamLabel* none = nullptr;
        if (label_.compare_exchange_strong(none, made.get())) made.leak();
    }
    label = Ref<StreamLabel>(label_.load());
    return EVT_OK;
}

} // namespace gpuevent
