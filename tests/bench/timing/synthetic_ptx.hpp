// Spins that have one property of a large cuBLAS kernel each.
#pragma once

#include <string>

#include "cuda/spin_ptx.hpp"

namespace bench {

constexpr int large_parameter_bytes = 4000;

// 32 KiB of machine code that runs once, well within the spin. Each step needs the one before.
inline std::string long_code_ptx() {
    std::string code = "cvt.u32.u64 %word, %now;\n";
    for (int step = 0; step < 2048; ++step) code += "mad.lo.u32 %word, %word, %word, 12345;\n";
    return code + R"(
    and.b32 %word, %word, 1;
    cvt.u64.u32 %address, %word;
    add.u64 %end, %end, %address;)";
}

inline std::string synthetic_module_ptx(bool for_clusters) {
    const char* header =
        for_clusters ? ".version 7.8\n.target sm_90\n.address_size 64\n" : ptx_header;
    const std::string block =
        ", .param .align 8 .b8 block[" + std::to_string(large_parameter_bytes) + "]";
    return header + spin_kernel_ptx("plain") + spin_kernel_ptx("much_shared") +
           spin_kernel_ptx("large_parameters", block) +
           spin_kernel_ptx("large_code", "", long_code_ptx());
}

} // namespace bench
