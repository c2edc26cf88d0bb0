/* The real OpenCL loader, which this links, with the changes that STAND_IN_OPENCL lists:
 *
 *   no-device  no platform has a device
 *   old        every device is OpenCL 1.1
 *   gpu-last   only the device that was listed last is a GPU
 *   foreign    the platform is not PoCL, it has no native kernels, and releasing a queue waits for
 * it
 */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))

static cl_device_id last_device;

static int is_on(const char* change) {
    const char* changes = getenv("STAND_IN_OPENCL");
    return changes != NULL && strstr(changes, change) != NULL;
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info param_name,
                         size_t param_value_size, void* param_value, size_t* param_value_size_ret) {
    const cl_int error = REAL(clGetPlatformInfo)(platform, param_name, param_value_size,
                                                 param_value, param_value_size_ret);
    if (param_value != NULL && param_name == CL_PLATFORM_NAME && is_on("foreign")) {
        snprintf(param_value, param_value_size, "Foreign");
    }
    return error;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type device_type, cl_uint num_entries,
                      cl_device_id* devices, cl_uint* num_devices) {
    if (is_on("no-device")) return CL_DEVICE_NOT_FOUND;
    const cl_int error =
        REAL(clGetDeviceIDs)(platform, device_type, num_entries, devices, num_devices);
    if (error == CL_SUCCESS && devices != NULL && num_devices != NULL &&
        *num_devices <= num_entries) {
        last_device = devices[*num_devices - 1];
    }
    return error;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void* param_value, size_t* param_value_size_ret) {
    const cl_int error = REAL(clGetDeviceInfo)(device, param_name, param_value_size, param_value,
                                               param_value_size_ret);
    if (error != CL_SUCCESS || param_value == NULL) return error;
    if (param_name == CL_DEVICE_VERSION && is_on("old"))
        snprintf(param_value, param_value_size, "OpenCL 1.1 old");
    if (param_name == CL_DEVICE_EXECUTION_CAPABILITIES && is_on("foreign")) {
        *(cl_device_exec_capabilities*)param_value = CL_EXEC_KERNEL;
    }
    if (param_name == CL_DEVICE_TYPE && is_on("gpu-last")) {
        *(cl_device_type*)param_value =
            device == last_device ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU;
    }
    return error;
}

cl_int clReleaseCommandQueue(cl_command_queue command_queue) {
    if (is_on("foreign")) clFinish(command_queue);
    return REAL(clReleaseCommandQueue)(command_queue);
}
