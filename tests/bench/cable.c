// cable PID DELAY-MS
//
// Joins this network namespace to that process's, with a device named "cable" in each. It delays
// every packet, and loses at random, in both directions, the share that was last written to its
// standard input. Unlike netem, it needs no kernel module, and loses single packets of a batch.
#include <err.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/util.h"

enum {
    QUEUE_SIZE = 8192
};

static struct packet {
    int64_t due;
    size_t size;
    int to;
    uint8_t bytes[1500];
} queue[QUEUE_SIZE];
static size_t taken, given;

static int open_end(void)
{
    struct ifreq request = {.ifr_name = "cable", .ifr_flags = IFF_TUN | IFF_NO_PI};
    int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
    if (fd < 0 || ioctl(fd, TUNSETIFF, &request) < 0)
        err(1, "/dev/net/tun");
    return fd;
}

static void take(int from, int to, int64_t delay, double loss)
{
    while (taken - given < QUEUE_SIZE) {
        struct packet *packet = &queue[taken % QUEUE_SIZE];
        ssize_t size = read(from, packet->bytes, sizeof packet->bytes);
        if (size <= 0)
            return;
        packet->due = clock_now() + delay;
        packet->to = to;
        packet->size = size;
        taken += drand48() >= loss;
    }
}

// Returns how long it is until the next is due.
static int64_t give(void)
{
    for (; given < taken; given++) {
        const struct packet *packet = &queue[given % QUEUE_SIZE];
        int64_t wait = packet->due - clock_now();
        if (wait > 0)
            return wait;
        if (write(packet->to, packet->bytes, packet->size) < 0)
            warn("write");
    }
    return SECOND;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: cable PID DELAY-MS");
    char text[64];
    snprintf(text, sizeof text, "/proc/%s/ns/net", argv[1]);
    int here = open_end();
    if (setns(open(text, O_RDONLY), CLONE_NEWNET) < 0)
        err(1, "%s", text);
    int there = open_end();
    puts("ready");
    fflush(stdout);

    int64_t delay = strtol(argv[2], NULL, 10) * MILLISECOND;
    for (double loss = 0;;) {
        struct pollfd sources[] = {{here, POLLIN}, {there, POLLIN}, {STDIN_FILENO, POLLIN}};
        struct timespec wait = clock_timespec(give());
        ppoll(sources, ARRAY_SIZE(sources), &wait, NULL);
        take(here, there, delay, loss);
        take(there, here, delay, loss);
        if (sources[2].revents && !fgets(text, sizeof text, stdin))
            return 0;
        if (sources[2].revents)
            loss = strtod(text, NULL);
    }
}
