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

// Holds each block's place on its SM for `ns`. One warp watches the clock, and the rest wait for it.
.visible .entry evt_occupy(.param .u64 ns)
{
    .reg .u64 length, now, end;
    .reg .u32 lane;
    .reg .pred more, sleeps;
    mov.u32 lane, %tid.x;
    setp.ge.u32 sleeps, lane, 32;
    @sleeps bra DONE;
    ld.param.u64 length, [ns];
    mov.u64 now, %globaltimer;
    add.u64 end, now, length;
AGAIN:
    mov.u64 now, %globaltimer;
    setp.lt.u64 more, now, end;
    @more bra AGAIN;
DONE:
    barrier.sync 0;
    ret;
}

// Stores the SM clock in kHz: the cycles between two ticks of the timer that are 4 us apart.
.visible .entry evt_read_clock(.param .u64 result)
{
    .reg .u64 address, first, begin, end, now, cycles_before, cycles;
    .reg .u32 khz;
    .reg .pred more;
    ld.param.u64 address, [result];
    mov.u64 first, %globaltimer;
TICK:
    mov.u64 begin, %globaltimer;
    setp.eq.u64 more, begin, first;
    @more bra TICK;
    mov.u64 cycles_before, %clock64;
    add.u64 end, begin, 4000;
AGAIN:
    mov.u64 now, %globaltimer;
    setp.lt.u64 more, now, end;
    @more bra AGAIN;
    mov.u64 cycles, %clock64;
    sub.u64 cycles, cycles, cycles_before;
    mul.lo.u64 cycles, cycles, 1000000;
    sub.u64 now, now, begin;
    div.u64 cycles, cycles, now;
    cvt.u32.u64 khz, cycles;
    st.global.u32 [address], khz;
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
