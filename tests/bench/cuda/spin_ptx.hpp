// Kernels of a known length, and the pieces to make more of them.
#pragma once

#include <string>

namespace bench {

constexpr const char* ptx_header = ".version 7.0\n.target sm_52\n.address_size 64\n";

// A kernel that starts its clock, runs `before`, spins until its first parameter's nanoseconds have
// passed, and runs `after`.
inline std::string spin_kernel_ptx(const std::string& name, const std::string& more_parameters = "",
                                   const std::string& before = "", const std::string& after = "") {
    return ".visible .entry " + name + "(.param .u64 ns" + more_parameters + R"()
{
    .reg .u64 %end, %now, %address;
    .reg .u32 %word;
    .reg .pred %early;
    ld.param.u64 %end, [ns];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
)" + before +
           R"(
AGAIN:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %early, %now, %end;
    @%early bra AGAIN;
)" + after +
           R"(
    ret;
}
)";
}

inline std::string spin_module_ptx() {
    return ptx_header + spin_kernel_ptx("spin") +
           spin_kernel_ptx("store_after", ", .param .u64 target, .param .u32 value", "", R"(
    ld.param.u64 %address, [target];
    ld.param.u32 %word, [value];
    st.volatile.u32 [%address], %word;)");
}

} // namespace bench
