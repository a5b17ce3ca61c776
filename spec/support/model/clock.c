// Preloaded into a Redis server, this makes its time the microseconds in the file CLOCK_FILE.
// libfaketime cannot do that, as it clashes with the server's allocator.
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>

int gettimeofday(struct timeval *restrict time, void *restrict zone) {
    static volatile int64_t *clock;
    if (!clock) clock = mmap(NULL, sizeof *clock, PROT_READ, MAP_SHARED, open(getenv("CLOCK_FILE"), O_RDONLY), 0);
    int64_t now = *clock;
    time->tv_sec = now / 1000000;
    time->tv_usec = now % 1000000;
    return 0;
}
