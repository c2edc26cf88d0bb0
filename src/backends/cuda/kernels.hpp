#pragma once

namespace gpuevent::cuda {

// The driver compiles this for whatever device it has.
inline constexpr const char* kKernelsPtx = R"ptx(
.version 6.0
.target sm_50
.address_size 64

.visible .entry evt_empty()
{
    ret;
}

// It starts at a tick of the clock, so that a coarse clock cannot make it short.
.visible .entry evt_delay(.param .u64 ns)
{
    .reg .u64 length, first, now, end;
    .reg .pred more;
    ld.param.u64 length, [ns];
    mov.u64 first, %globaltimer;
TICK:
    mov.u64 now, %globaltimer;
    setp.eq.u64 more, now, first;
    @more bra TICK;
    add.u64 end, now, length;
AGAIN:
    mov.u64 now, %globaltimer;
    setp.lt.u64 more, now, end;
    @more bra AGAIN;
    ret;
}

// Each thread takes every 16 bytes that lie a whole grid apart.
.visible .entry evt_flush_read(.param .u64 buffer, .param .u64 bytes)
{
    .reg .u32 block, width, lane, blocks, a, b, c, d, sum;
    .reg .u64 base, end, at, step;
    .reg .pred more, odd;
    ld.param.u64 base, [buffer];
    ld.param.u64 end, [bytes];
    add.u64 end, base, end;
    mov.u32 block, %ctaid.x;
    mov.u32 width, %ntid.x;
    mov.u32 lane, %tid.x;
    mov.u32 blocks, %nctaid.x;
    mad.lo.u32 lane, block, width, lane;
    mad.wide.u32 at, lane, 16, base;
    mul.lo.u32 blocks, blocks, width;
    mul.wide.u32 step, blocks, 16;
    mov.u32 sum, 0;
AGAIN:
    ld.global.cg.v4.u32 {a, b, c, d}, [at];
    xor.b32 a, a, b;
    xor.b32 c, c, d;
    xor.b32 a, a, c;
    xor.b32 sum, sum, a;
    add.u64 at, at, step;
    setp.lt.u64 more, at, end;
    @more bra AGAIN;
    // A store that all but never happens keeps the loads from being optimised away.
    setp.eq.u32 odd, sum, 0x5EEDF00D;
    @odd st.global.u32 [base], sum;
    ret;
}

// A thread for each 16 bytes, as in PyTorch's fill: a loop leaves the cache in another state.
.visible .entry evt_flush_write(.param .u64 buffer, .param .u64 bytes)
{
    .reg .u32 block, width, lane, zero;
    .reg .u64 base, size, offset;
    .reg .pred inside;
    ld.param.u64 base, [buffer];
    ld.param.u64 size, [bytes];
    mov.u32 block, %ctaid.x;
    mov.u32 width, %ntid.x;
    mov.u32 lane, %tid.x;
    mad.lo.u32 lane, block, width, lane;
    mul.wide.u32 offset, lane, 16;
    setp.lt.u64 inside, offset, size;
    add.u64 base, base, offset;
    mov.u32 zero, 0;
    @inside st.global.v4.u32 [base], {zero, zero, zero, zero};
    ret;
}
)ptx";

} // namespace gpuevent::cuda
