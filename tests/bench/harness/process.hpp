// Fresh processes of this program: one for each group, and workers that a group can question.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "harness/group.hpp"

namespace bench {

// Runs this program with `arguments` and returns its wait status.
int run_self(const std::vector<std::string>& arguments);

// A process in which the named group's `serve` answers one-line requests.
class Worker {
public:
    explicit Worker(const std::string& group);
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;
    ~Worker();

    void send(const std::string& request) const;
    // Throws what `serve` threw.
    [[nodiscard]] std::string receive() const;
    [[nodiscard]] std::string ask(const std::string& request) const;

private:
    pid_t pid_;
    int socket_;
};

// The worker's side: answers until its Worker is destroyed.
void serve_requests(const Group& group);

} // namespace bench
