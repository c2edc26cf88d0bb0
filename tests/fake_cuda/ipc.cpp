// Interprocess events. Their state lies in shared-memory files named after the exporter.
#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "driver.hpp"

namespace fake_cuda {

// Records are numbered. The recorder announces when one will end, since it may make no call then.
struct SharedSlot {
    std::atomic<std::uint64_t> recorded;
    std::atomic<std::uint64_t> completed;
    std::atomic<std::uint64_t> announced;
    std::atomic<Nanoseconds> announced_end;
    std::atomic<pid_t> announcer;
};

namespace {

constexpr std::uint64_t slots_per_pool = 4096;
constexpr std::size_t pool_bytes = slots_per_pool * sizeof(SharedSlot);
constexpr char file_prefix[] = "fake-cuda.";
constexpr std::time_t orphan_seconds = 120;

struct Name {
    std::uint64_t pid;
    std::uint64_t pool;
    std::uint64_t slot;
};

struct Pools {
    std::map<std::string, SharedSlot*> mapped;
    std::uint64_t own_count = 0;
    std::deque<Name> free_slots;
};

Pools& pools() {
    static auto* const instance = new Pools;
    return *instance;
}

std::uint64_t own_pid() { return static_cast<std::uint64_t>(getpid()); }
bool is_alive(pid_t pid) { return kill(pid, 0) == 0 || errno != ESRCH; }

std::string file_name(std::uint64_t pid, std::uint64_t pool) {
    return file_prefix + std::to_string(pid) + "." + std::to_string(pool);
}

Name parse(const CUipcEventHandle& handle) {
    Name name{};
    std::memcpy(&name, &handle, sizeof name);
    return name;
}

// A killed exporter's files must outlast it, so later processes clear them away.
void remove_orphaned_files() {
    DIR* folder = opendir("/dev/shm");
    if (folder == nullptr) return;
    while (const dirent* entry = readdir(folder)) { // NOLINT(concurrency-mt-unsafe): our own DIR
        constexpr std::size_t length = sizeof file_prefix - 1;
        struct stat file{};
        if (std::strncmp(entry->d_name, file_prefix, length) == 0 &&
            !is_alive(static_cast<pid_t>(std::strtol(entry->d_name + length, nullptr, 10))) &&
            fstatat(dirfd(folder), entry->d_name, &file, 0) == 0 &&
            std::time(nullptr) - file.st_mtime > orphan_seconds) {
            shm_unlink(entry->d_name);
        }
    }
    closedir(folder);
}

SharedSlot* map_pool(const Name& name, bool create) {
    const std::string file = file_name(name.pid, name.pool);
    if (pools().mapped.contains(file)) return pools().mapped[file];
    const int fd = shm_open(file.c_str(), O_RDWR | (create ? O_CREAT | O_TRUNC : 0), 0600);
    if (fd < 0) return nullptr;
    void* memory = MAP_FAILED;
    if (ftruncate(fd, pool_bytes) == 0) {
        memory = mmap(nullptr, pool_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    }
    close(fd);
    if (memory == MAP_FAILED) return nullptr;
    return pools().mapped[file] = static_cast<SharedSlot*>(memory);
}

void raise_to(std::atomic<std::uint64_t>& counter, std::uint64_t value) {
    std::uint64_t seen = counter;
    while (seen < value && !counter.compare_exchange_weak(seen, value)) {
    }
}

} // namespace

CUresult acquire_slot(Event& event) {
    auto& free_slots = pools().free_slots;
    if (free_slots.empty()) {
        remove_orphaned_files();
        const std::uint64_t pool = pools().own_count + 1;
        if (map_pool({own_pid(), pool, 0}, true) == nullptr) return CUDA_ERROR_OUT_OF_MEMORY;
        pools().own_count = pool;
        for (auto slot = slots_per_pool; slot-- > 0;) free_slots.push_back({own_pid(), pool, slot});
    }
    const Name name = free_slots.front();
    free_slots.pop_front();
    event.slot = map_pool(name, false) + name.slot;
    raise_to(event.slot->completed, event.slot->recorded);
    std::memcpy(&event.ipc_handle, &name, sizeof name);
    return CUDA_SUCCESS;
}

void release_slot(const Event& event) {
    if (!event.imported) pools().free_slots.push_back(parse(event.ipc_handle));
}

void publish_record(SharedSlot& slot, Work& work) {
    const std::uint64_t number = ++slot.recorded;
    work.on_schedule = [&slot, number](Nanoseconds end) {
        if (number < slot.announced) return;
        slot.announced_end = end;
        slot.announcer = getpid();
        slot.announced = number;
    };
    work.on_end = [&slot, number](Context&) { raise_to(slot.completed, number); };
}

std::function<bool()> latest_record_test(SharedSlot& slot) {
    return [&slot, number = slot.recorded.load()] {
        const std::uint64_t announced = slot.announced;
        if (slot.completed < announced && slot.announced_end <= driver().now &&
            is_alive(slot.announcer)) {
            raise_to(slot.completed, announced);
        }
        return slot.completed >= number;
    };
}

void remove_shared_files() {
    for (std::uint64_t pool = 1; pool <= pools().own_count; ++pool) {
        shm_unlink(file_name(own_pid(), pool).c_str());
    }
}

CUresult cuIpcGetEventHandle(CUipcEventHandle* result, CUevent handle) {
    ENTER(cuIpcGetEventHandle);
    if (result == nullptr) return CUDA_ERROR_INVALID_VALUE;
    if (handle == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    const EventPtr event = find_event(handle);
    ContextPtr context;
    TRY(healthy_current_context(context));
    if (event->slot == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    *result = event->ipc_handle;
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenEventHandle(CUevent* result, CUipcEventHandle handle) {
    ENTER(cuIpcOpenEventHandle);
    if (result == nullptr) return CUDA_ERROR_INVALID_VALUE;
    auto event = std::make_shared<Event>();
    TRY(healthy_current_context(event->context));
    const Name name = parse(handle);
    if (name.pid == own_pid()) return CUDA_ERROR_INVALID_CONTEXT;
    SharedSlot* pool = map_pool(name, false);
    if (pool == nullptr) return CUDA_ERROR_MAP_FAILED;
    event->flags = CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING;
    event->slot = pool + (name.slot % slots_per_pool); // the real driver checks no slot either
    event->ipc_handle = handle;
    event->imported = true;
    *result = driver().events.add(std::move(event));
    return CUDA_SUCCESS;
}

} // namespace fake_cuda
