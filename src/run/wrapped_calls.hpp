#pragma once

// The driver's functions that we stand in for. A test compares the list with the toolkit's headers.
//
// X(symbol, name for cuGetProcAddress, a version that gives this symbol, default stream,
//   number of arguments, what to do)

// clang-format off
#define EVT_BOTH(X, name, version_suffix, stream_suffix, version, count, action) \
    X(name##version_suffix, name, version, kLegacy, count, action) \
    X(name##version_suffix##stream_suffix, name, version, kPerThread, count, action)

#define EVT_ONE(X, name, version_suffix, version, count, action) \
    X(name##version_suffix, name, version, kEither, count, action)

// The form that waits, and the one that takes a stream as one more argument.
#define EVT_COPIES(X, name, suffix, count, async_count, text, size) \
    EVT_BOTH(X, name, suffix, _ptds, 12000, count, copy_or_set(call, text, size, Call::kNone)) \
    EVT_BOTH(X, name##Async, suffix, _ptsz, 12000, async_count, copy_or_set(call, text, size, count))

#define EVT_WAITING_COPY(X, name, count, text, size) \
    EVT_BOTH(X, name, _v2, _ptds, 12000, count, copy_or_set(call, text, size, Call::kNone))

#define EVT_MEMSETS(X, name, count, async_count, size) \
    EVT_WAITING_COPY(X, name, count, "memset", size) \
    EVT_BOTH(X, name##Async, , _ptsz, 12000, async_count, copy_or_set(call, "memset", size, count))

#define EVT_WRAPPED_LAUNCHES(X) \
    EVT_BOTH(X, cuLaunchKernel, , _ptsz, 12000, 11, launch_kernel(call, 6, 8)) \
    EVT_BOTH(X, cuLaunchCooperativeKernel, , _ptsz, 12000, 10, launch_kernel(call, 6, 8)) \
    EVT_BOTH(X, cuLaunchKernelEx, , _ptsz, 12000, 4, launch_configured_kernel(call)) \
    EVT_ONE(X, cuLaunch, , 12000, 1, launch_kernel(call, 0, Call::kNone)) \
    EVT_ONE(X, cuLaunchGrid, , 12000, 3, launch_kernel(call, 2, Call::kNone)) \
    EVT_ONE(X, cuLaunchGridAsync, , 12000, 4, launch_kernel(call, 2, 3)) \
    EVT_ONE(X, cuLaunchCooperativeKernelMultiDevice, , 12000, 3, launch_on_many_devices(call))

#define EVT_WRAPPED_COPIES(X) \
    EVT_COPIES(X, cuMemcpy, , 3, 4, "memcpy", 2) \
    EVT_COPIES(X, cuMemcpyHtoD, _v2, 3, 4, "memcpy HtoD", 2) \
    EVT_COPIES(X, cuMemcpyDtoH, _v2, 3, 4, "memcpy DtoH", 2) \
    EVT_COPIES(X, cuMemcpyDtoD, _v2, 3, 4, "memcpy DtoD", 2) \
    EVT_COPIES(X, cuMemcpyPeer, , 5, 6, "memcpy PtoP", 4) \
    EVT_COPIES(X, cuMemcpyHtoA, _v2, 4, 5, "memcpy HtoA", 3) \
    EVT_COPIES(X, cuMemcpyAtoH, _v2, 4, 5, "memcpy AtoH", 3) \
    EVT_COPIES(X, cuMemcpy2D, _v2, 1, 2, "memcpy 2D", Call::kNone) \
    EVT_COPIES(X, cuMemcpy3D, _v2, 1, 2, "memcpy 3D", Call::kNone) \
    EVT_COPIES(X, cuMemcpy3DPeer, , 1, 2, "memcpy 3D", Call::kNone) \
    EVT_WAITING_COPY(X, cuMemcpy2DUnaligned, 1, "memcpy 2D", Call::kNone) \
    EVT_WAITING_COPY(X, cuMemcpyDtoA, 4, "memcpy DtoA", 3) \
    EVT_WAITING_COPY(X, cuMemcpyAtoD, 4, "memcpy AtoD", 3) \
    EVT_WAITING_COPY(X, cuMemcpyAtoA, 5, "memcpy AtoA", 4) \
    EVT_BOTH(X, cuMemcpyBatchAsync, , _ptsz, 12080, 9, copy_or_set(call, "memcpy batch", 3, 8)) \
    EVT_BOTH(X, cuMemcpyBatchAsync, _v2, _ptsz, 13000, 8, copy_or_set(call, "memcpy batch", 3, 7)) \
    EVT_BOTH(X, cuMemcpy3DBatchAsync, , _ptsz, 12080, 5, copy_or_set(call, "memcpy batch", 0, 4)) \
    EVT_BOTH(X, cuMemcpy3DBatchAsync, _v2, _ptsz, 13000, 4, copy_or_set(call, "memcpy batch", 0, 3)) \
    EVT_MEMSETS(X, cuMemsetD8, 3, 4, 2) \
    EVT_MEMSETS(X, cuMemsetD16, 3, 4, 2) \
    EVT_MEMSETS(X, cuMemsetD32, 3, 4, 2) \
    EVT_MEMSETS(X, cuMemsetD2D8, 5, 6, 4) \
    EVT_MEMSETS(X, cuMemsetD2D16, 5, 6, 4) \
    EVT_MEMSETS(X, cuMemsetD2D32, 5, 6, 4)

// Without a note behind these, the kernel after one would be blamed for the wait.
#define EVT_WRAPPED_WAITS(X) \
    EVT_BOTH(X, cuStreamWaitEvent, , _ptsz, 12000, 3, hold_stream(call, "an event", 0)) \
    EVT_BOTH(X, cuStreamWaitValue32, _v2, _ptsz, 12000, 4, close_gate(call)) \
    EVT_BOTH(X, cuStreamWaitValue64, _v2, _ptsz, 12000, 4, hold_stream(call, "a value in memory", 0)) \
    EVT_BOTH(X, cuStreamBatchMemOp, _v2, _ptsz, 12000, 4, hold_stream(call, "a value in memory", 0)) \
    EVT_BOTH(X, cuLaunchHostFunc, , _ptsz, 12000, 3, hold_stream(call, "a host function", 0)) \
    EVT_BOTH(X, cuStreamAddCallback, , _ptsz, 12000, 4, hold_stream(call, "a host function", 0)) \
    EVT_BOTH(X, cuWaitExternalSemaphoresAsync, , _ptsz, 12000, 4, hold_stream(call, "a semaphore", 3))

#define EVT_WRAPPED_GRAPHS(X) \
    EVT_ONE(X, cuGraphInstantiate, , 10000, 5, instantiate_graph(call, FlagsAre::kAbsent)) \
    EVT_ONE(X, cuGraphInstantiate, _v2, 11000, 5, instantiate_graph(call, FlagsAre::kAbsent)) \
    EVT_ONE(X, cuGraphInstantiateWithFlags, , 12000, 3, instantiate_graph(call, FlagsAre::kArgument)) \
    EVT_BOTH(X, cuGraphInstantiateWithParams, , _ptsz, 12000, 3, instantiate_graph(call, FlagsAre::kInParameters)) \
    EVT_BOTH(X, cuGraphLaunch, , _ptsz, 12000, 2, launch_graph(call)) \
    EVT_BOTH(X, cuGraphUpload, , _ptsz, 12000, 2, upload_graph(call)) \
    EVT_ONE(X, cuGraphExecUpdate, , 10020, 4, update_graph(call)) \
    EVT_ONE(X, cuGraphExecUpdate, _v2, 12000, 3, update_graph(call)) \
    EVT_ONE(X, cuGraphExecKernelNodeSetParams, , 10010, 3, update_node(call, NodeChange::kKernel)) \
    EVT_ONE(X, cuGraphExecKernelNodeSetParams, _v2, 12000, 3, update_node(call, NodeChange::kKernel)) \
    EVT_ONE(X, cuGraphExecChildGraphNodeSetParams, , 12000, 3, update_node(call, NodeChange::kChildGraph)) \
    EVT_ONE(X, cuGraphExecNodeSetParams, , 12020, 3, update_node(call, NodeChange::kAnyKind)) \
    EVT_ONE(X, cuGraphNodeSetEnabled, , 12000, 3, update_node(call, NodeChange::kEnabling)) \
    EVT_ONE(X, cuGraphExecMemcpyNodeSetParams, , 12000, 4, update_node(call, NodeChange::kOther)) \
    EVT_ONE(X, cuGraphExecMemsetNodeSetParams, , 12000, 4, update_node(call, NodeChange::kOther)) \
    EVT_ONE(X, cuGraphExecHostNodeSetParams, , 12000, 3, update_node(call, NodeChange::kOther)) \
    EVT_ONE(X, cuGraphExecBatchMemOpNodeSetParams, , 12000, 3, update_node(call, NodeChange::kOther)) \
    EVT_ONE(X, cuGraphExecEventRecordNodeSetEvent, , 12000, 3, update_node(call, NodeChange::kOther)) \
    EVT_ONE(X, cuGraphExecEventWaitNodeSetEvent, , 12000, 3, update_node(call, NodeChange::kOther)) \
    EVT_ONE(X, cuGraphExecExternalSemaphoresSignalNodeSetParams, , 12000, 3, update_node(call, NodeChange::kOther)) \
    EVT_ONE(X, cuGraphExecExternalSemaphoresWaitNodeSetParams, , 12000, 3, update_node(call, NodeChange::kOther)) \
    EVT_ONE(X, cuGraphExecDestroy, , 12000, 1, destroy_executable(call)) \
    EVT_ONE(X, cuGraphDestroy, , 12000, 1, destroy_graph(call))

#define EVT_WRAPPED_OTHERS(X) \
    EVT_ONE(X, cuGetProcAddress, , 11030, 4, get_function(call)) \
    EVT_ONE(X, cuGetProcAddress, _v2, 12000, 5, get_function(call)) \
    EVT_ONE(X, cuGetExportTable, , 0, 2, get_private_table(call)) \
    EVT_ONE(X, cuCtxSynchronize, , 12000, 0, check_for_fault(call)) \
    EVT_ONE(X, cuCtxSynchronize, _v2, 13000, 1, check_for_fault(call)) \
    EVT_BOTH(X, cuStreamSynchronize, , _ptsz, 12000, 1, check_for_fault(call)) \
    EVT_BOTH(X, cuStreamQuery, , _ptsz, 12000, 1, check_for_fault(call)) \
    EVT_ONE(X, cuEventSynchronize, , 12000, 1, check_for_fault(call)) \
    EVT_ONE(X, cuEventQuery, , 12000, 1, check_for_fault(call)) \
    EVT_ONE(X, cuEventCreate, , 12000, 2, check_for_fault(call)) \
    EVT_BOTH(X, cuEventRecord, , _ptsz, 12000, 2, check_for_fault(call)) \
    EVT_BOTH(X, cuEventRecordWithFlags, , _ptsz, 12000, 3, check_for_fault(call)) \
    EVT_ONE(X, cuMemAlloc, _v2, 12000, 2, check_for_fault(call)) \
    EVT_BOTH(X, cuMemAllocAsync, , _ptsz, 12000, 3, check_for_fault(call)) \
    EVT_ONE(X, cuMemFree, _v2, 12000, 1, check_for_fault(call)) \
    EVT_ONE(X, cuCtxDestroy, , 2000, 1, end_context(call, Ending::kContext)) \
    EVT_ONE(X, cuCtxDestroy, _v2, 12000, 1, end_context(call, Ending::kContext)) \
    EVT_ONE(X, cuCtxDetach, , 12000, 1, end_context(call, Ending::kMaybe)) \
    EVT_ONE(X, cuGreenCtxDestroy, , 12040, 1, end_context(call, Ending::kGreenContext)) \
    EVT_ONE(X, cuDevicePrimaryCtxRelease, , 7000, 1, end_context(call, Ending::kMaybe)) \
    EVT_ONE(X, cuDevicePrimaryCtxRelease, _v2, 12000, 1, end_context(call, Ending::kMaybe)) \
    EVT_ONE(X, cuDevicePrimaryCtxReset, , 7000, 1, end_context(call, Ending::kMaybe)) \
    EVT_ONE(X, cuDevicePrimaryCtxReset, _v2, 12000, 1, end_context(call, Ending::kMaybe)) \
    EVT_ONE(X, cuModuleGetFunction, , 12000, 3, find_function(call, true)) \
    EVT_ONE(X, cuLibraryGetKernel, , 12000, 3, find_function(call, true)) \
    EVT_ONE(X, cuKernelGetFunction, , 12000, 2, find_function(call, false)) \
    EVT_ONE(X, cuModuleUnload, , 12000, 1, unload_functions(call)) \
    EVT_ONE(X, cuLibraryUnload, , 12000, 1, unload_functions(call))

#define EVT_WRAPPED_CALLS(X) \
    EVT_WRAPPED_LAUNCHES(X) EVT_WRAPPED_COPIES(X) EVT_WRAPPED_WAITS(X) EVT_WRAPPED_GRAPHS(X) \
    EVT_WRAPPED_OTHERS(X)
// clang-format on
