#include "program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "descriptors.h"

enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127, KILLED_BY = 128 };

/* A helper gets one end of a socket, which closes when we end. It must keep no pipe open. */
static pid_t fork_helper(const char* name, int* end) {
    int ends[2];
    *end = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return -1;
    const pid_t pid = fork();
    *end = ends[pid == 0];
    close(ends[pid != 0]);
    if (pid != 0) return pid;
    prctl(PR_SET_NAME, name);
    close_inherited_descriptors(NULL);
    /* That leaves standard error and our own, which are low. */
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        if (descriptor != *end) close(descriptor);
    }
    return 0;
}

static void start_janitor(const run_folder* folder, program* started) {
    int end = -1;
    started->janitor = fork_helper("run-janitor", &end);
    char byte = 0;
    if (started->janitor != 0) {
        /* Until it has left our group, a kill of the group would end it too. */
        while (end >= 0 && read(end, &byte, 1) < 0 && errno == EINTR) continue;
        return;
    }
    setsid();
    send(end, &byte, 1, MSG_NOSIGNAL);
    while (read(end, &byte, 1) < 0 && errno == EINTR) continue;
    remove_run_folder(folder, true);
    _exit(0);
}

typedef struct {
    int number;
    pid_t sender;
} sent_signal;

/* One from another sender went to the witness without us, as by `pkill -P`. */
static bool take_pending(sent_signal wanted) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, wanted.number);
    for (siginfo_t came; sigtimedwait(&only, &came, &(struct timespec){0, 0}) == wanted.number;) {
        if (came.si_pid == wanted.sender) return true;
    }
    return false;
}

/* Its signals stay blocked. For each that it is asked about, it says whether that one came. */
static void start_witness(const cli_options* options, program* started) {
    started->witness = fork_helper("run-witness", &started->witness_socket);
    if (started->witness != 0) return;
    /* Or a kill by our name would reach it too, and pass for one to the group. */
    for (char** word = options->words; *word != NULL; word++) memset(*word, 0, strlen(*word));
    for (sent_signal asked; read(started->witness_socket, &asked, sizeof asked) == sizeof asked;) {
        const unsigned char came = take_pending(asked);
        if (write(started->witness_socket, &came, 1) != 1) break;
    }
    _exit(0);
}

static bool was_sent_to_group(program* running, sent_signal asked) {
    unsigned char byte = 0;
    struct pollfd answer = {running->witness_socket, POLLIN, 0};
    if (answer.fd < 0) return false;
    if (send(answer.fd, &asked, sizeof asked, MSG_NOSIGNAL) == sizeof asked &&
        poll(&answer, 1, 2000) == 1 && read(answer.fd, &byte, 1) == 1) {
        return byte != 0;
    }
    /* A late answer would be taken for the next one's. */
    close(answer.fd);
    running->witness_socket = -1;
    return false;
}

__attribute__((noreturn)) static void become_program(const cli_options* options,
                                                     const run_folder* folder, pid_t parent) {
    /* We cannot pass a SIGKILL on. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) raise(SIGKILL);
    if (folder->path[0] != '\0') name_folder_in_environment(folder, options->every);
    execvp(options->program[0], options->program);
    const int error = errno;
    const cli_failure failure =
        failure_saying(EVT_ERROR_IO, "cannot run '%s': %s", options->program[0], strerror(error));
    print_failure(&failure);
    _exit(error == ENOENT ? NOT_FOUND : CANNOT_EXECUTE);
}

cli_failure start_program(const cli_options* options, const run_folder* folder, program* started) {
    *started = (program){.pid = -1};
    sigset_t all;
    sigset_t blocked_before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &blocked_before);
    /* While SIGCHLD is ignored, a child's status is lost. */
    struct sigaction on_child_before;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child_before);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    start_janitor(folder, started);
    start_witness(options, started);
    const pid_t parent = getpid();
    started->signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (started->signals >= 0) started->pid = fork();
    if (started->pid < 0) {
        return failure_saying(EVT_ERROR_IO, "cannot start a process: %s", strerror(errno));
    }
    if (started->pid == 0) {
        sigaction(SIGCHLD, &on_child_before, NULL);
        sigprocmask(SIG_SETMASK, &blocked_before, NULL);
        become_program(options, folder, parent);
    }
    close_inherited_descriptors(options->output);
    return failure_of(EVT_OK);
}

static bool has_terminal(void) {
    const int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal < 0) return false;
    const bool is_ours = tcgetpgrp(terminal) == getpgrp();
    close(terminal);
    return is_ours;
}

static void reap(program* running) {
    int status = 0;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        if (WIFSTOPPED(status) || WIFCONTINUED(status)) {
            if (pid != running->pid) continue;
            running->is_stopped = WIFSTOPPED(status);
            /* A line editor reads Ctrl-Z as a key, and may then stop only its own process. */
            if (running->is_stopped && WSTOPSIG(status) == SIGTSTP && has_terminal())
                running->is_asked_to_stop = true;
        } else if (pid == running->pid) {
            running->has_ended = true;
            running->status = status;
        } else if (pid == running->witness) {
            running->witness = -1;
        } else if (pid == running->janitor) {
            running->janitor = -1;
        }
    }
}

void tend_program(program* running) {
    struct signalfd_siginfo came;
    while (read(running->signals, &came, sizeof came) == sizeof came) {
        const int number = (int)came.ssi_signo;
        /* Our own write to a closed pipe raises a signal too. */
        if (number == SIGCHLD || (pid_t)came.ssi_pid == getpid()) continue;
        if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
            running->is_asked_to_stop = true;
        if (number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM)
            running->is_asked_to_end = true;
        if (running->has_ended) continue; /* its pid may be another's by now */
        const sent_signal sent = {number, (pid_t)came.ssi_pid};
        const bool has_it = was_sent_to_group(running, sent) && getpgid(running->pid) == getpgrp();
        if (!has_it) kill(running->pid, number);
    }
    reap(running);
    /* A shell waits for us to stop. After a debugger's stop, nobody would wake us. */
    if (running->is_stopped && running->is_asked_to_stop && !running->has_ended) {
        running->is_asked_to_stop = false;
        raise(SIGSTOP);
    }
}

bool dismiss_helpers(program* ended) {
    const pid_t helpers[] = {ended->witness, ended->janitor};
    for (size_t i = 0; i < 2; i++) {
        if (helpers[i] > 0 && kill(helpers[i], SIGKILL) == 0) waitpid(helpers[i], NULL, 0);
    }
    pid_t reaped = 0;
    while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0) continue;
    return reaped == 0;
}

void end_as_program(const program* ended) {
    if (WIFEXITED(ended->status)) exit(WEXITSTATUS(ended->status));
    const int number = WTERMSIG(ended->status);
    /* Our core dump would take the place of the program's. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    exit(KILLED_BY + number); /* a container's first process cannot end by its own signal */
}
