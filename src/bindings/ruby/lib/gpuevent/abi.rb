# frozen_string_literal: true

require 'ffi'

module GpuEvent
  # The constants and structs of gpuevent.h that this gem uses. A test compares them with the header.
  module ABI
    VERSION_MAJOR = 1
    VERSION_MINOR = 0
    FOREVER = -1
    MAX_NAME = 255
    IPC_HANDLE_SIZE = 64
    EXTERNAL = 1
    IF_RECORDED = 2

    # Each at the index of its value.
    STATUSES = %i[
      OK INVALID_ARGUMENT INVALID_HANDLE OUT_OF_MEMORY LIMIT UNSUPPORTED NO_DRIVER STUB_DRIVER
      DRIVER_TOO_OLD NO_DEVICE DISABLED FORKED SHUT_DOWN CONTEXT_LOST CONTEXT_MISMATCH DEVICE_FAULT
      NOT_RECORDED NOT_READY TIMING_DISABLED CAPTURED TIMEOUT CANCELLED IO DRIVER
    ].freeze

    EVENT_FLAGS = {
      DEFAULT: 0, BLOCKING_SYNC: 1, DISABLE_TIMING: 2, INTERPROCESS: 4, SPIN_SYNC: 0x100
    }.freeze

    # Families of constants, keyed by the rest of their names.
    STREAM = { NON_BLOCKING: 1 }.freeze
    STATE = { pending: 0, complete: 1, unrecorded: 2 }.freeze
    BACKEND = { auto: 0, cuda: 1, opencl: 2, host: 3 }.freeze
    BENCH = { cold: 1, flush_by_writing: 2, manual_start: 4, no_gate: 8, no_calibration: 16 }.freeze
    APPLIED = { gate: 1, calibration: 2, flush: 4 }.freeze
    WARNING = { drift: 1, noise: 2, no_work: 4, gate_opened: 8 }.freeze
    STOP = { none: 0, converged: 1, sample_limit: 2, time_limit: 3, failed: 4 }.freeze

    # Takes pairs of a type and the names of the fields that have it.
    def self.struct(*runs)
      fields = runs.flat_map { |type, names| names.flat_map { |name| [name, type] } }
      Class.new(FFI::Struct) { layout(*fields) }
    end

    name_text = [:char, MAX_NAME + 1]

    BackendInfo = struct [:uint32, %i[size]], [:int32, %i[backend driver_version device_count]],
                         [[:char, 1024], %i[library]]
    DeviceInfo = struct [:uint32, %i[size]], [:int32, %i[backend device driver_version]],
                        [[:char, 256], %i[name]]
    Completion = struct [:uint64, %i[tag]], [:int32, %i[status driver_error]]
    BenchOptions = struct [:uint32, %i[size flags warmup_runs min_samples max_samples reserved]],
                          [:int64, %i[max_time_ns timeout_ns]], [:double, %i[target_noise]]
    BenchStats = struct [:uint32, %i[size applied warnings]], [:int32, %i[stop_reason]],
                        [:uint64, %i[count]],
                        [:double, %i[median_ms median_low_ms median_high_ms mean_ms min_ms max_ms]],
                        [:double, %i[q1_ms q3_ms p99_ms raw_median_ms offset_ms]]
    TraceOptions = struct [:uint32, %i[size history_zones in_flight_zones reserved]],
                          [:pointer, %i[label]]
    TraceCounts = struct [:uint32, %i[size names]],
                         [:uint64, %i[open pending finished dropped overwritten]]
    ZoneStats = struct [:uint32, %i[size reserved]], [:uint64, %i[count]],
                       [:double, %i[total_ms min_ms max_ms median_ms p99_ms]], [name_text, %i[name]]
    Zone = struct [:uint32, %i[size reserved]], [:uint64, %i[id stream_id]],
                  [:int64, %i[begin_ns end_ns]], [:double, %i[duration_ms]],
                  [name_text, %i[name stream_name]]
  end
  private_constant :ABI
end
