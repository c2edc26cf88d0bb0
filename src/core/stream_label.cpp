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

Status LazyLabel::get(int32_t device, Ref<StreamLabel>& label) {
    if (label_.load() == nullptr) [[unlikely]] {
        Ref<StreamLabel> made(new StreamLabel(device));
        if (!made) return fail_out_of_memory();
        StreamLabel* none = nullptr;
        if (label_.compare_exchange_strong(none, made.get())) made.leak();
    }
    if (label.get() != label_.load()) label = Ref<StreamLabel>(label_.load());
    return EVT_OK;
}

} // namespace gpuevent
