/* One thread serves several streams from an epoll loop: whenever a stream finishes a job, it gets
 * the next. A server would add its sockets to the same loop. Without an NVIDIA GPU, run it with
 * GPUEVENT_BACKEND=auto. */
#include <errno.h>
#include <gpuevent/gpuevent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { STREAMS = 4, JOBS = 16, PATIENCE_MS = 10000 };

typedef struct {
    evt_notifier notifier;
    evt_stream streams[STREAMS];
    int job_on[STREAMS];
    int started;
    int finished;
} server_state;

static void check(evt_status status) {
    if (status == EVT_OK) return;
    fprintf(stderr, "%s: %s\n", evt_status_name(status), evt_last_error());
    exit(EXIT_FAILURE);
}

static void die(const char* call) {
    perror(call);
    exit(EXIT_FAILURE);
}

static void start_next_job(server_state* server, uint64_t stream) {
    if (server->started == JOBS) return;
    const int job = server->started++;
    server->job_on[stream] = job;
    /* A delay of 1 to 5 ms stands for the job's kernels. The tag comes back in the completion. */
    check(evt_stream_delay(server->streams[stream], (int64_t)(1 + job * 3 % 5) * 1000000));
    check(evt_notifier_watch_stream(server->notifier, server->streams[stream], stream));
}

static void serve_completions(server_state* server) {
    evt_completion completions[STREAMS];
    size_t count = 0;
    check(evt_notifier_drain(server->notifier, completions, STREAMS, &count));
    for (size_t i = 0; i < count; i++) {
        const uint64_t stream = completions[i].tag;
        const int job = server->job_on[stream];
        if (completions[i].status != EVT_OK) { /* a device fault arrives here too */
            fprintf(stderr, "job %d failed: %s\n", job, evt_status_name(completions[i].status));
            exit(EXIT_FAILURE);
        }
        printf("job %d finished on stream %d\n", job, (int)stream);
        server->finished++;
        start_next_job(server, stream);
    }
}

int main(void) {
    server_state server = {0};
    int32_t notifier_fd = -1;
    check(evt_notifier_create(&server.notifier));
    check(evt_notifier_fd(server.notifier, &notifier_fd));

    const int epoll = epoll_create1(EPOLL_CLOEXEC);
    struct epoll_event interest = {.events = EPOLLIN, .data.fd = notifier_fd};
    if (epoll < 0) die("epoll_create1");
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, notifier_fd, &interest) != 0) die("epoll_ctl");

    for (int stream = 0; stream < STREAMS; stream++) {
        check(evt_stream_create(NULL, EVT_STREAM_NON_BLOCKING, 0, &server.streams[stream]));
        start_next_job(&server, stream);
    }

    while (server.finished < JOBS) {
        struct epoll_event ready;
        const int count = epoll_wait(epoll, &ready, 1, PATIENCE_MS);
        if (count < 0 && errno != EINTR) die("epoll_wait");
        if (count == 0) {
            fprintf(stderr, "no job finished in %d ms\n", PATIENCE_MS);
            exit(EXIT_FAILURE);
        }
        if (count > 0 && ready.data.fd == notifier_fd) serve_completions(&server);
    }
    printf("served %d jobs on %d streams\n", server.finished, STREAMS);

    close(epoll);
    for (int stream = 0; stream < STREAMS; stream++) evt_stream_destroy(server.streams[stream]);
    evt_notifier_destroy(server.notifier);
    return EXIT_SUCCESS;
}
