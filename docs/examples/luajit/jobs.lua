-- Three coroutines await GPU work on one thread, through a notifier.
-- Usage: luajit jobs.lua PATH/TO/gpuevent.json [PATH/TO/libgpuevent.so.1]
package.path = arg[0]:gsub("[^/]*$", "?.lua", 1) .. ";" .. package.path
local ffi = require("ffi")
local evt = require("gpuevent")(assert(arg[1], "name gpuevent.json"), arg[2])

ffi.cdef([[
  struct pollfd { int fd; short events, revents; };
  int poll(struct pollfd* descriptors, unsigned long count, int timeout_ms);
]])
local POLLIN = 1
local MILLISECOND = 1e6

local notifier = evt.notifier_create()
local waiting, last_tag = {}, 0

local function await(event)
  last_tag = last_tag + 1
  evt.notifier_watch(notifier, event, last_tag)
  waiting[last_tag] = coroutine.running()
  local status = coroutine.yield()
  assert(status == evt.OK, ffi.string(evt.status_name(status)))
end

local function run_event_loop()
  local readable = ffi.new("struct pollfd", evt.notifier_fd(notifier), POLLIN)
  local completions = ffi.new("evt_completion[16]")
  while next(waiting) do
    ffi.C.poll(readable, 1, -1)
    for index = 0, tonumber(evt.notifier_drain(notifier, completions, 16)) - 1 do
      local tag = tonumber(completions[index].tag)
      local waiter = waiting[tag]
      waiting[tag] = nil
      assert(coroutine.resume(waiter, completions[index].status))
    end
  end
end

local function job(number, ms)
  local stream = evt.stream_create(nil, evt.STREAM_NON_BLOCKING, 0)
  local start, stop = evt.create(nil, evt.DEFAULT), evt.create(nil, evt.DEFAULT)
  evt.record(start, stream)
  evt.stream_delay(stream, ms * MILLISECOND) -- your kernels go here
  evt.record(stop, stream)
  await(stop)
  print(("job %d took %.2f ms"):format(number, evt.elapsed_ms(start, stop)))
  evt.stream_destroy(stream) -- the events are left to the collector
end

print("On " .. ffi.string(evt.context_info(evt.stream_context(nil)).name))
evt.stream_delay(nil, 0) -- the first launch loads the kernel
for number, ms in ipairs({ 30, 10, 20 }) do coroutine.wrap(job)(number, ms) end
run_event_loop()
print("A mistake is an error: " .. select(2, pcall(evt.synchronize, evt.create(nil, evt.DEFAULT))))
