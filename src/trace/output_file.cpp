#include "trace/output_file.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "base/text.hpp"
#include "base/time.hpp"

namespace gpuevent {
namespace {

// A closed pipe and a file-size limit each raise a signal that would end the host.
constexpr int kWriteSignals[] = {SIGPIPE, SIGXFSZ};
constexpr int kMostLinks = 40;

int folder_length(const char* path) {
    const char* slash = std::strrchr(path, '/');
    return slash != nullptr ? static_cast<int>(slash + 1 - path) : 0;
}

// So that the rename replaces the file and not a link to it, even if that file is yet to be made.
bool follow_links(char (&path)[PATH_MAX]) {
    char link[PATH_MAX];
    for (int followed = 0; followed < kMostLinks; ++followed) {
        const ssize_t length = readlink(path, link, sizeof link);
        if (length <= 0) return true;
        const ssize_t kept = link[0] == '/' ? 0 : folder_length(path);
        if (kept + length >= PATH_MAX) break;
        std::memcpy(path + kept, link, static_cast<size_t>(length));
        path[kept + length] = '\0';
    }
    errno = ELOOP;
    return false;
}

} // namespace

OutputFile::OutputFile() {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_cancel_state_);
    sigset_t blocked;
    sigemptyset(&blocked);
    for (const int signal : kWriteSignals) sigaddset(&blocked, signal);
    pthread_sigmask(SIG_BLOCK, &blocked, &saved_signals_);
    sigpending(&pending_before_);
}

OutputFile::~OutputFile() {
    if (descriptor_ >= 0) close(descriptor_);
    if (temporary_[0] != '\0') unlink(temporary_);
    for (const int signal : kWriteSignals) {
        if (first_error_ == 0 || sigismember(&pending_before_, signal) == 1) continue;
        sigset_t ours;
        sigemptyset(&ours);
        sigaddset(&ours, signal);
        const timespec at_once{};
        sigtimedwait(&ours, nullptr, &at_once);
    }
    pthread_sigmask(SIG_SETMASK, &saved_signals_, nullptr);
    pthread_setcancelstate(saved_cancel_state_, nullptr);
}

int OutputFile::open_beside_target() {
    copy_text(target_, path_);
    if (!follow_links(target_)) return -1;
    int descriptor = -1;
    do {
        (void)std::snprintf(temporary_, sizeof temporary_, "%.*s.gpuevent-%d-%" PRIx64 ".tmp",
                            folder_length(target_), target_, getpid(),
                            static_cast<uint64_t>(now_ns()));
        descriptor = ::open(temporary_, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (descriptor < 0 && errno == EEXIST);
    if (descriptor < 0) temporary_[0] = '\0';
    return descriptor;
}

Status OutputFile::open(const char* path) {
    path_ = path;
    struct stat earlier{};
    const bool exists = stat(path, &earlier) == 0;
    if (!exists && errno != ENOENT) return fail_io(errno);
    if (exists && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0) return fail_io(errno);

    // Without O_NONBLOCK, opening a pipe that no one reads would never return.
    const bool direct = exists && !S_ISREG(earlier.st_mode);
    const int descriptor =
        direct ? ::open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : open_beside_target();
    if (descriptor < 0) return fail_io(errno);
    if (direct) fcntl(descriptor, F_SETFL, 0);
    if (exists && !direct) fchmod(descriptor, earlier.st_mode & 0777);
    descriptor_ = descriptor;
    return EVT_OK;
}

void OutputFile::flush() {
    for (size_t done = 0; first_error_ == 0 && done < buffered_;) {
        const ssize_t count = ::write(descriptor_, buffer_ + done, buffered_ - done);
        if (count >= 0) {
            done += static_cast<size_t>(count);
        } else if (errno != EINTR) {
            first_error_ = errno;
        }
    }
    buffered_ = 0;
}

void OutputFile::write(std::string_view text) {
    for (const char byte : text) {
        if (buffered_ == sizeof buffer_) flush();
        buffer_[buffered_++] = byte;
    }
}

void OutputFile::print(const char* format, ...) {
    char text[256];
    va_list values;
    va_start(values, format);
    (void)std::vsnprintf(text, sizeof text, format, values);
    va_end(values);
    write(text);
}

Status OutputFile::commit() {
    const bool replaces = temporary_[0] != '\0';
    const auto step = [this](int result) {
        if (result != 0 && first_error_ == 0) first_error_ = errno;
    };
    flush();
    if (replaces) step(fsync(descriptor_));
    step(close(std::exchange(descriptor_, -1)));
    if (replaces && first_error_ == 0) step(std::rename(temporary_, target_));
    if (first_error_ != 0) return fail_io(first_error_);
    temporary_[0] = '\0';
    return EVT_OK;
}

Status OutputFile::fail_io(int error_number) const {
    char reason[128];
    return fail(EVT_ERROR_IO,
                "cannot write \"%.800s\": %s; check the folder, its permissions and its free space",
                path_, system_error_text(error_number, reason));
}

} // namespace gpuevent
