// The library's mark kernel, as its PTX has it.
#include "driver.hpp"

namespace fake_cuda {
namespace {

constexpr std::uint64_t log_entries = 1 << 18;
constexpr std::uint64_t entry_size = 16;

// This stands for the GPU's accesses, which are not those of the thread that happens to call.
__attribute__((no_sanitize("thread"))) void store_entry(CUdeviceptr address, std::uint64_t time,
                                                        std::uint64_t detail, std::uint64_t check) {
    if (!is_mapped(address, entry_size)) crash("a mark writes unregistered memory");
    auto* words = reinterpret_cast<volatile std::uint64_t*>(address);
    words[0] = time << 8 | (check & 0xFF);
    words[1] = detail << 8 | (check & 0xFF);
}

} // namespace

Work mark_work(CUdeviceptr memory, std::uint32_t mark, bool logged) {
    Work work;
    work.on_end = [=](Context& context) {
        const auto time = static_cast<std::uint64_t>(device_timestamp(driver().ending_at));
        const std::uint64_t count = ++context.root().mark_counts[mark];
        const std::uint64_t detail = (std::uint64_t{mark} << 20 | (count & 0xFFFFF)) << 19 |
                                     (driver().ending_launch_number & 0x7FFFF);
        store_entry(memory + ((log_entries + mark) * entry_size), time, detail, count);
        if (!logged) return;
        const std::uint64_t slot = context.root().mark_head++;
        store_entry(memory + (slot % log_entries * entry_size), time, detail,
                    (slot / log_entries) + 1);
    };
    return work;
}

} // namespace fake_cuda
