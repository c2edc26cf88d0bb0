// Kernels that move data. Each walks `bytes`, a multiple of 16, with the whole grid.
#pragma once

#include <string>

#include "cuda/spin_ptx.hpp"

namespace bench {

// `step` runs for each 16 bytes at %address, which is %offset into the data.
inline std::string walking_kernel_ptx(const std::string& name, const std::string& step) {
    return ".visible .entry " + name + R"((.param .u64 data, .param .u64 bytes)
{
    .reg .u64 %data, %bytes, %offset, %stride, %address;
    .reg .u32 %block, %blocks, %thread, %threads, %hash, %w<4>;
    .reg .f32 %a<4>, %b<4>;
    .reg .pred %done, %rare;
    ld.param.u64 %data, [data];
    cvta.to.global.u64 %data, %data;
    ld.param.u64 %bytes, [bytes];
    mov.u32 %block, %ctaid.x;
    mov.u32 %blocks, %nctaid.x;
    mov.u32 %thread, %tid.x;
    mov.u32 %threads, %ntid.x;
    mad.lo.u32 %thread, %block, %threads, %thread;
    mul.wide.u32 %offset, %thread, 16;
    mul.lo.u32 %threads, %blocks, %threads;
    mul.wide.u32 %stride, %threads, 16;
NEXT:
    setp.ge.u64 %done, %offset, %bytes;
    @%done ret;
    add.u64 %address, %data, %offset;
)" + step + R"(
    add.u64 %offset, %offset, %stride;
    bra NEXT;
}
)";
}

// Random numbers of magnitude 0.5 to 1, whether read as float32 or as pairs of bfloat16.
inline std::string fill_step_ptx() {
    std::string step = "cvt.u32.u64 %hash, %offset;\n";
    for (const char* word : {"%w0", "%w1", "%w2", "%w3"}) {
        step += R"(
    mad.lo.u32 %hash, %hash, 0x9e3779b1, 0x7f4a7c15;
    shr.u32 %block, %hash, 15;
    xor.b32 %hash, %hash, %block;
    mul.lo.u32 %hash, %hash, 0x85ebca6b;
    shr.u32 %block, %hash, 13;
    xor.b32 %hash, %hash, %block;
    and.b32 %block, %hash, 0x807f807f;
    or.b32 )";
        step += word;
        step += ", %block, 0x3f003f00;\n";
    }
    return step + "st.global.v4.u32 [%address], {%w0, %w1, %w2, %w3};";
}

// The two inputs and the output lie one after the other.
constexpr const char* add_step_ptx = R"(
    ld.global.v4.f32 {%a0, %a1, %a2, %a3}, [%address];
    add.u64 %address, %address, %bytes;
    ld.global.v4.f32 {%b0, %b1, %b2, %b3}, [%address];
    add.u64 %address, %address, %bytes;
    add.f32 %a0, %a0, %b0;
    add.f32 %a1, %a1, %b1;
    add.f32 %a2, %a2, %b2;
    add.f32 %a3, %a3, %b3;
    st.global.v4.f32 [%address], {%a0, %a1, %a2, %a3};)";

// The store keeps the loads alive. It never happens: no filled word has its bit 30 set.
constexpr const char* flush_step_ptx = R"(
    ld.global.cg.v4.u32 {%w0, %w1, %w2, %w3}, [%address];
    or.b32 %w0, %w0, %w1;
    or.b32 %w2, %w2, %w3;
    or.b32 %w0, %w0, %w2;
    setp.eq.u32 %rare, %w0, 0xffffffff;
    @%rare st.global.u32 [%address], %w0;)";

constexpr const char* pinning_step_ptx = R"(
    .reg .u64 %policy;
    createpolicy.fractional.L2::evict_last.b64 %policy, 1.0;
    ld.global.cg.L2::cache_hint.v4.u32 {%w0, %w1, %w2, %w3}, [%address], %policy;
    or.b32 %w0, %w0, %w1;
    or.b32 %w2, %w2, %w3;
    or.b32 %w0, %w0, %w2;
    setp.eq.u32 %rare, %w0, 0xffffffff;
    @%rare st.global.u32 [%address], %w0;)";

// A module of its own, since older cards cannot load it.
inline std::string pinning_module_ptx() {
    return ".version 7.4\n.target sm_80\n.address_size 64\n" +
           walking_kernel_ptx("read_and_pin", pinning_step_ptx);
}

inline std::string data_module_ptx() {
    return ptx_header + walking_kernel_ptx("fill", fill_step_ptx()) +
           walking_kernel_ptx("add_vectors", add_step_ptx) +
           walking_kernel_ptx("flush", flush_step_ptx);
}

} // namespace bench
