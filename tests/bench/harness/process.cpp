#include "harness/process.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <exception>
#include <iostream>

#include "harness/measure.hpp"

namespace bench {
namespace {

// Each message is one packet; a reply starts with one of these.
constexpr char answer_mark = '=';
constexpr char error_mark = '!';

pid_t spawn_self(std::vector<std::string> arguments, int input) {
    std::cout.flush();
    arguments.insert(arguments.begin(), "gpuevent-bench");
    std::vector<char*> argv(arguments.size() + 1);
    for (size_t index = 0; index < arguments.size(); ++index) argv[index] = arguments[index].data();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (input >= 0) posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    pid_t pid = 0;
    const int error = posix_spawn(&pid, "/proc/self/exe", &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    require(error == 0, "cannot start a process");
    return pid;
}

void send_packet(int socket, const std::string& packet) {
    require(::send(socket, packet.data(), packet.size(), MSG_NOSIGNAL) > 0, "the worker died");
}

// Empty once the other end is gone.
std::string receive_packet(int socket) {
    std::array<char, 4096> packet{};
    const ssize_t size = recv(socket, packet.data(), packet.size(), 0);
    return {packet.data(), size > 0 ? static_cast<size_t>(size) : 0};
}

} // namespace

int run_self(const std::vector<std::string>& arguments) {
    int status = 0;
    require(waitpid(spawn_self(arguments, -1), &status, 0) > 0, "cannot wait for a process");
    return status;
}

Worker::Worker(const std::string& group) {
    std::array<int, 2> ends{};
    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0,
            "cannot make a socket pair");
    pid_ = spawn_self({"--serve", group}, ends[1]);
    socket_ = ends[0];
    close(ends[1]);
}

Worker::~Worker() {
    kill(pid_, SIGKILL); // it holds nothing that is worth an orderly exit
    waitpid(pid_, nullptr, 0);
    close(socket_);
}

void Worker::send(const std::string& request) const { send_packet(socket_, request); }

std::string Worker::receive() const {
    const std::string reply = receive_packet(socket_);
    require(!reply.empty(), "the worker died");
    require(reply[0] == answer_mark, &reply[1]);
    return reply.substr(1);
}

std::string Worker::ask(const std::string& request) const {
    send(request);
    return receive();
}

void serve_requests(const Group& group) {
    require(group.serve != nullptr, "this group has no worker");
    for (;;) {
        const std::string request = receive_packet(STDIN_FILENO);
        if (request.empty()) return;
        std::string reply;
        try {
            reply = answer_mark + group.serve(request);
        } catch (const std::exception& error) {
            reply = error_mark + std::string(error.what());
        }
        send_packet(STDIN_FILENO, reply);
    }
}

} // namespace bench
