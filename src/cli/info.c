/* gpuevent info: each backend's driver and devices, or why it has none. */
#include <stdio.h>

#include "commands.h"
#include "text.h"

enum { BACKEND_COUNT = EVT_BACKEND_HOST - EVT_BACKEND_CUDA + 1 };

typedef struct {
    evt_backend backend;
    evt_backend_info info;
    cli_failure failure;
} backend_report;

static backend_report describe_backend(evt_backend backend) {
    backend_report report = {.info = {.size = sizeof(evt_backend_info)}};
    report.failure = failure_of(evt_backend_describe(backend, &report.info));
    report.backend = backend == EVT_BACKEND_AUTO ? report.info.backend : backend;
    return report;
}

static bool is_available(const backend_report* report) { return report->failure.status == EVT_OK; }

static void print_field(const char* label, const char* text) {
    printf("  %-10s ", label);
    print_text(stdout, text);
    putchar('\n');
}

static void print_backend(const backend_report* report) {
    const evt_backend_info* info = &report->info;
    printf("\n%s: %s\n", backend_name(report->backend),
           is_available(report) ? "available" : "not available");
    if (info->library[0] != '\0') print_field("driver", info->library);
    if (info->driver_version != 0)
        print_field("version", driver_version(info->driver_version).text);
    if (!is_available(report)) {
        print_field("status", evt_status_name(report->failure.status));
        print_field("reason", report->failure.message);
    }
    for (int32_t index = 0; index < info->device_count; index++) {
        evt_device_info device = {.size = sizeof device};
        const evt_status status = evt_device_describe(report->backend, index, &device);
        char label[32];
        snprintf(label, sizeof label, "device %d", index);
        print_field(label, status == EVT_OK ? device.name : evt_last_error());
    }
}

static void json_driver_version(json_writer* json, int32_t packed) {
    json_string(json, "driver_version", packed != 0 ? driver_version(packed).text : NULL);
}

static void json_device(json_writer* json, evt_backend backend, int32_t index) {
    evt_device_info device = {.size = sizeof device};
    const cli_failure failure = failure_of(evt_device_describe(backend, index, &device));
    json_open(json, NULL, '{');
    json_integer(json, "index", index);
    json_string(json, "name", failure.status == EVT_OK ? device.name : NULL);
    json_driver_version(json, device.driver_version);
    json_failure(json, &failure);
    json_close(json, '}');
}

static void json_backend(json_writer* json, const backend_report* report) {
    const evt_backend_info* info = &report->info;
    json_open(json, NULL, '{');
    json_string(json, "name", backend_name(report->backend));
    json_bool(json, "available", is_available(report));
    json_string(json, "driver_file", info->library[0] != '\0' ? info->library : NULL);
    json_driver_version(json, info->driver_version);
    json_failure(json, &report->failure);
    json_open(json, "devices", '[');
    for (int32_t index = 0; index < info->device_count; index++) {
        json_device(json, report->backend, index);
    }
    json_close(json, ']');
    json_close(json, '}');
}

exit_status run_info(const cli_options* options) {
    backend_report reports[BACKEND_COUNT];
    const int count = options->has_backend ? 1 : BACKEND_COUNT;
    for (int i = 0; i < count; i++) {
        reports[i] =
            describe_backend(options->has_backend ? options->backend : EVT_BACKEND_CUDA + i);
    }
    const bool unavailable = options->has_backend && !is_available(&reports[0]);

    if (options->json) {
        json_writer json = begin_report(options, unavailable ? &reports[0].failure : NULL);
        json_open(&json, "backends", '[');
        for (int i = 0; i < count; i++) json_backend(&json, &reports[i]);
        json_close(&json, ']');
        json_close(&json, '}');
    } else {
        printf("gpuevent %s\n", library_version().text);
        for (int i = 0; i < count; i++) print_backend(&reports[i]);
    }
    return unavailable ? EXIT_UNAVAILABLE : EXIT_OK;
}
