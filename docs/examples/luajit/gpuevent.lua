-- A whole binding for LuaJIT, made from gpuevent.json as it loads. docs/binding.md explains it.
-- evt_stream_create(context, flags, priority, &stream) becomes
-- stream = evt.stream_create(context, flags, priority), and a failure becomes an error.
local ffi = require("ffi")
local json = require("dkjson")

local function join(items, separator, describe)
  local texts = {}
  for index, item in ipairs(items) do texts[index] = describe(item) end
  return table.concat(texts, separator)
end

local function declare(abi)
  for _, handle in ipairs(abi.handles) do ffi.cdef(("typedef uint64_t %s;"):format(handle.name)) end
  for _, alias in ipairs(abi.aliases) do ffi.cdef(("typedef %s %s;"):format(alias.type, alias.name)) end
  for _, struct in ipairs(abi.structs) do
    local fields = join(struct.fields, " ", function(field)
      return ("%s %s%s;"):format(field.type, field.name, field.length and "[" .. field.length .. "]" or "")
    end)
    ffi.cdef(("typedef struct { %s } %s;"):format(fields, struct.name))
    assert(ffi.sizeof(struct.name) == struct.size, struct.name .. " has the wrong size")
  end
  for _, call in ipairs(abi.functions) do
    local parameters = join(call.parameters, ", ", function(parameter) return parameter.c_type end)
    ffi.cdef(("%s %s(%s);"):format(call.result, call.name, parameters))
  end
end

return function(description_path, library_path)
  local file = assert(io.open(description_path))
  local abi, _, problem = json.decode(file:read("*a"))
  file:close()
  assert(abi and abi.format == "gpuevent-abi", problem or description_path .. " is not gpuevent.json")
  declare(abi)
  local library = ffi.load(library_path or abi.soname)

  local destructors, structs = {}, {}
  for _, handle in ipairs(abi.handles) do destructors[handle.name] = handle.destroy end
  for _, struct in ipairs(abi.structs) do structs[struct.name] = struct end

  local function new_place(type_name)
    if not structs[type_name] then return ffi.new(type_name .. "[1]") end
    return ffi.new(type_name, { size = structs[type_name].size })
  end

  -- A handle stays in its one-element array, since a bare number cannot have a finalizer.
  local function result_in(place, type_name)
    local destructor = destructors[type_name]
    if destructor then return ffi.gc(place, function() library[destructor](place[0]) end) end
    return structs[type_name] and place or place[0]
  end

  local function is_result(parameter)
    return parameter.direction == "out" and (parameter.role == "pointer" or parameter.role == "count")
  end

  local function checked(call, ...)
    local given, taken, arguments, results = { ... }, 0, {}, {}
    for index, parameter in ipairs(call.parameters) do
      if is_result(parameter) then
        arguments[index] = new_place(parameter.type)
      else
        taken = taken + 1
        local value = given[taken]
        if destructors[parameter.c_type] then
          if value and destructors[parameter.c_type] == call.name then ffi.gc(value, nil) end
          value = value and value[0] or 0 -- nil is the default context or stream
        end
        arguments[index] = value
      end
    end
    local status = library[call.name](unpack(arguments, 1, #call.parameters))
    if status ~= 0 then
      local message = ffi.string(library.evt_last_error()) -- first, before anything else can fail
      error(ffi.string(library.evt_status_name(status)) .. ": " .. message, 2)
    end
    for index, parameter in ipairs(call.parameters) do
      if is_result(parameter) then results[#results + 1] = result_in(arguments[index], parameter.type) end
    end
    return unpack(results)
  end

  local evt = {}
  for _, constant in ipairs(abi.constants) do evt[constant.name:sub(#"EVT_" + 1)] = constant.value end
  evt.INVALID_HANDLE = ffi.cast("uint64_t", -1) -- a Lua number has too few bits for it
  for _, call in ipairs(abi.functions) do
    evt[call.name:sub(#"evt_" + 1)] = call.result ~= "evt_status" and library[call.name]
      or function(...) return checked(call, ...) end
  end
  return evt
end
