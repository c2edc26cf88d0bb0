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
    [[nodiscard]] void* operand(int index) const {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): cuBLAS takes device addresses as pointers
        return reinterpret_cast<void*>(operands_ + (index * operand_bytes));
    }

private:
    explicit Data(const Stream& stream)
        : operands_(random_data(stream, 3 * operand_bytes)),
          flush_buffer_(random_data(stream, flush_bytes_)) {}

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

    void multiply(const Data& data, int size, cudaDataType type) const {
        const float one = 1;
        const float zero = 0;
        check_blas(gemm_(handle_, CUBLAS_OP_N, CUBLAS_OP_N, size, size, size, &one, data.operand(0),
                         type, size, data.operand(1), type, size, &zero, data.operand(2), type,
                         size, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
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

Workload spin(const char* name, int64_t ns) {
    return {name, [ns](const Stream& stream) { stream.spin(ns); }};
}

Workload add(uint64_t mebibytes) {
    return {"add, " + std::to_string(mebibytes) + " MiB", [mebibytes](const Stream& stream) {
                Data::on(stream).add(stream, mebibytes * mebibyte);
            }};
}

Workload product(int size, cudaDataType type) {
    const std::string name = type == CUDA_R_32F ? "cuBLAS float32, " : "cuBLAS bfloat16, ";
    return {name + std::to_string(size) + "³", [size, type](const Stream& stream) {
                static const Blas blas(stream); // a worker has one stream
                blas.multiply(Data::on(stream), size, type);
            }};
}

} // namespace

std::vector<Workload> typical_workloads() {
    return {spin("spin, 0 µs", 0),
            spin("spin, 10 µs", 10 * microsecond),
            spin("spin, 1 ms", millisecond),
            add(1),
            add(8),
            add(64),
            add(256),
            product(256, CUDA_R_16BF),
            product(1024, CUDA_R_16BF),
            product(2048, CUDA_R_16BF),
            product(4096, CUDA_R_16BF),
            product(512, CUDA_R_32F),
            product(1024, CUDA_R_32F),
            product(2048, CUDA_R_32F)};
}

void flush_l2(const Stream& stream) { Data::on(stream).flush(stream); }

} // namespace bench
