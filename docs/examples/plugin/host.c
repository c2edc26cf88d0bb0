/* Loads, uses and unloads a plugin 1,000 times. It does not link gpuevent; the plugin does.
 * Without an NVIDIA GPU, run it with GPUEVENT_BACKEND=auto.
 *
 *     ./plugin_host ./plugin.so
 */
#define _GNU_SOURCE /* for RTLD_NOLOAD */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 1000 };

static void die(const char* why) {
    fprintf(stderr, "%s\n", why);
    exit(EXIT_FAILURE);
}

static double load_use_and_unload(const char* path) {
    void* plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (plugin == NULL) die(dlerror());

    double (*run)(void) = NULL;
    *(void**)&run = dlsym(plugin, "plugin_run");
    if (run == NULL) die(dlerror());
    const double ms = run();
    if (ms < 0) die("the plugin failed");

    if (dlclose(plugin) != 0) die(dlerror());
    if (dlopen(path, RTLD_NOW | RTLD_NOLOAD) != NULL) die("the plugin stayed loaded");
    return ms;
}

int main(int argc, char** argv) {
    if (argc != 2) die("usage: plugin_host PLUGIN");
    double shortest_ms = 0;
    int rounds = 0;
    for (; rounds < ROUNDS; rounds++) {
        const double ms = load_use_and_unload(argv[1]);
        if (rounds == 0 || ms < shortest_ms) shortest_ms = ms;
    }
    printf("loaded, used and unloaded %d times; shortest time %.2f us\n", rounds,
           1000 * shortest_ms);
    return EXIT_SUCCESS;
}
