#include <cublas_v2.h>

#include "timing/data_ptx.hpp"
#include "timing/workloads.hpp"

namespace bench {
namespace {

constexpr uint64_t mebibyte = 1 << 20;
constexpr uint64_t operand_bytes = 256 * mebibyte;

class Data {
public:
    static const Data& on(const Stream& stream) {
        static const Data data(stream);
        return data;
    }
    void add(const Stream& stream, uint64_t bytes) const {
        stream.launch(add_, {static_cast<unsigned>(bytes / 16 / 256), 256}, operands_, bytes);
    }
    void flush(const Stream& stream) const {
        stream.launch(flush_, whole_device_, flush_buffer_, flush_bytes_);
    }
    void overwrite(const Stream& stream) const {
        check(raw.cuMemsetD8Async(memset_buffer_, 0, flush_bytes_ / 2, stream.native));
    }
    void read_through(const Stream& stream, bool pinning) const {
        static auto* const pin = find_kernel(load_module(pinning_module_ptx()), "read_and_pin");
        stream.launch(pinning ? pin : flush_, {1, 256}, address(0), mebibyte);
    }
    [[nodiscard]] CUdeviceptr address(int index) const {
        return operands_ + (index * operand_bytes);
    }
    [[nodiscard]] void* operand(int index) const {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): cuBLAS takes device addresses as pointers
        return reinterpret_cast<void*>(address(index));
    }

private:
    explicit Data(const Stream& stream)
        : operands_(random_data(stream, 3 * operand_bytes)),
          flush_buffer_(random_data(stream, flush_bytes_)),
          memset_buffer_(random_data(stream, flush_bytes_ / 2)) {}

    [[nodiscard]] CUdeviceptr random_data(const Stream& stream, uint64_t bytes) const {
        CUdeviceptr data = 0;
        check(raw.cuMemAlloc(&data, bytes));
        stream.launch(find_kernel(module_, "fill"), whole_device_, data, bytes);
        stream.drain();
        return data;
    }

    CUmodule module_ = load_module(data_module_ptx());
    CUfunction add_ = find_kernel(module_, "add_vectors");
    CUfunction flush_ = find_kernel(module_, "flush");
    Shape whole_device_{8U * device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), 256};
    uint64_t flush_bytes_ = 2ULL * device_attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
    CUdeviceptr operands_;
    CUdeviceptr flush_buffer_;
    CUdeviceptr memset_buffer_;
};

// Opened at run time: it is half a gigabyte that no other group should have to map.
class Blas {
public:
    explicit Blas(const Stream& stream) {
        void* library = open_library(BENCH_CUBLAS_FILE);
        const auto create =
            reinterpret_cast<decltype(&cublasCreate)>(find_symbol(library, "cublasCreate_v2"));
        const auto set_stream = reinterpret_cast<decltype(&cublasSetStream)>(
            find_symbol(library, "cublasSetStream_v2"));
        gemm_ = reinterpret_cast<Gemm>(find_symbol(library, "cublasGemmEx"));
        check_blas(create(&handle_));
        check_blas(set_stream(handle_, stream.native));
    }

    void multiply(const Data& data, int size, int depth, cudaDataType type) const {
        const float one = 1;
        const float zero = 0;
        check_blas(gemm_(handle_, CUBLAS_OP_N, CUBLAS_OP_N, size, size, depth, &one,
                         data.operand(0), type, size, data.operand(1), type, size, &zero,
                         data.operand(2), type, size, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    }

private:
    using Gemm = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                    int, const void*, const void*, cudaDataType, int, const void*,
                                    cudaDataType, int, const void*, void*, cudaDataType, int,
                                    cublasComputeType_t, cublasGemmAlgo_t);

    static void check_blas(cublasStatus_t status) {
        if (status != CUBLAS_STATUS_SUCCESS) {
            fail(("cuBLAS status " + std::to_string(status)).c_str());
        }
    }

    cublasHandle_t handle_ = nullptr;
    decltype(static_cast<Gemm>(&cublasGemmEx)) gemm_ = nullptr; // compiles only if Gemm is right
};

Workload product_of(cudaDataType type, int size, int skipped = 0) {
    const std::string name = type == CUDA_R_32F ? "cuBLAS float32, " : "cuBLAS bfloat16, ";
    return {name + std::to_string(size) + "³", [=](const Stream& stream) {
                static const Blas blas(stream); // a process has one stream
                blas.multiply(Data::on(stream), size, size - skipped, type);
            }};
}

enum class Place : uint8_t { device, host };

CUdeviceptr address_in(Place place, const Stream& stream, int operand) {
    if (place == Place::device) return Data::on(stream).address(operand);
    static void* const pinned = [] {
        void* memory = nullptr;
        check(raw.cuMemAllocHost(&memory, mebibyte));
        return memory;
    }();
    return reinterpret_cast<CUdeviceptr>(pinned);
}

Workload copy(const char* name, Place from, Place to, size_t bytes) {
    return {name, [=](const Stream& stream) {
                check(raw.cuMemcpyAsync(address_in(to, stream, 2), address_in(from, stream, 0),
                                        bytes, stream.native));
            }};
}

Workload fill(const char* name, size_t bytes) {
    return {name, [=](const Stream& stream) {
                check(raw.cuMemsetD8Async(Data::on(stream).address(2), 1, bytes, stream.native));
            }};
}

} // namespace

Workload spin(int64_t ns) {
    return {"spin, " + quantity(to_us(ns), "µs"), [ns](const Stream& stream) { stream.spin(ns); }};
}

Workload add(uint64_t mebibytes) {
    return {"add, " + std::to_string(mebibytes) + " MiB", [mebibytes](const Stream& stream) {
                Data::on(stream).add(stream, mebibytes * mebibyte);
            }};
}

Workload product(int size, int skipped) { return product_of(CUDA_R_16BF, size, skipped); }

Workload read_through(bool pinning) {
    return {pinning ? "read, evict last" : "read",
            [pinning](const Stream& stream) { Data::on(stream).read_through(stream, pinning); }};
}

std::vector<Workload> ranging_workloads() {
    return {add(2), product(1024), product(2048), add(64), product(4096), product(8192)};
}

std::vector<Workload> transfer_workloads() {
    return {fill("memset, 4 B", 4),
            fill("memset, 8 MiB", 8 * mebibyte),
            copy("copy on the device, 4 B", Place::device, Place::device, 4),
            copy("copy on the device, 8 MiB", Place::device, Place::device, 8 * mebibyte),
            copy("copy to the device, 4 B", Place::host, Place::device, 4),
            copy("copy to the device, 1 MiB", Place::host, Place::device, mebibyte),
            copy("copy to the host, 4 B", Place::device, Place::host, 4),
            copy("copy to the host, 1 MiB", Place::device, Place::host, mebibyte)};
}

std::vector<Workload> typical_workloads() {
    return {spin(0),
            spin(10 * microsecond),
            spin(millisecond),
            add(1),
            add(8),
            add(64),
            add(256),
            product(256),
            product(1024),
            product(2048),
            product(4096),
            product_of(CUDA_R_32F, 512),
            product_of(CUDA_R_32F, 1024),
            product_of(CUDA_R_32F, 2048)};
}

void flush_l2(const Stream& stream) { Data::on(stream).flush(stream); }

void overwrite_l2(const Stream& stream) { Data::on(stream).overwrite(stream); }

} // namespace bench
