// Kernels for tests. The real driver compiles this text; the test driver goes by the names.
#pragma once

namespace fake_cuda {

inline constexpr char kernels_ptx[] = R"(
.version 7.0
.target sm_75
.address_size 64

.visible .entry empty() { ret; }

.visible .entry spin(.param .u64 ns) {
    .reg .u64 %end, %now;
    .reg .pred %more;
    ld.param.u64 %end, [ns];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
again:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %more, %now, %end;
    @%more bra again;
    ret;
}

.visible .entry store_after(.param .u64 ns, .param .u64 target, .param .u32 value) {
    .reg .u64 %end, %now, %address;
    .reg .u32 %word;
    .reg .pred %more;
    ld.param.u64 %end, [ns];
    ld.param.u64 %address, [target];
    ld.param.u32 %word, [value];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
again:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %more, %now, %end;
    @%more bra again;
    st.volatile.global.u32 [%address], %word;
    membar.sys;
    ret;
}

// Gives up after 20 s, so that a failed test cannot hold the GPU.
.visible .entry wait_flag(.param .u64 flag, .param .u32 value) {
    .reg .u64 %end, %now, %address;
    .reg .u32 %word, %wanted;
    .reg .pred %more;
    ld.param.u64 %address, [flag];
    ld.param.u32 %wanted, [value];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %now, 20000000000;
again:
    ld.volatile.global.u32 %word, [%address];
    mov.u64 %now, %globaltimer;
    setp.lt.u32 %more, %word, %wanted;
    setp.lt.and.u64 %more, %now, %end, %more;
    @%more bra again;
    ret;
}

.visible .entry fault() {
    .reg .u64 %address;
    mov.u64 %address, 16;
    st.volatile.global.u32 [%address], 1;
    ret;
}
)";

} // namespace fake_cuda
