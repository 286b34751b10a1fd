#include "sources/linux/heap/probe_ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t written_part_bytes(void)
{
    return page_bytes() + 2 * (size_t)PROBE_RING_BYTES;
}

static void *map_part(const struct probe_ring *ring, size_t offset, size_t size_bytes, int rights)
{
    void *part = mmap(NULL, size_bytes, rights, MAP_SHARED, ring->maps[MAP_OF_HITS], (off_t)offset);
    return part == MAP_FAILED ? NULL : part;
}

int probe_ring_open(struct probe_ring *ring)
{
    *ring = (struct probe_ring){.maps = {-1, -1, -1}, .wakes = -1};
    for (enum probe_map map = 0; map < PROBE_MAP_COUNT; map++)
        if ((ring->maps[map] = probe_program_open_map(map)) < 0)
            return ring->maps[map];
    /* By its edges: the ring itself is ready whenever it holds anything. */
    struct epoll_event wake = {.events = EPOLLIN | EPOLLET};
    bool is_open =
        (ring->read_position = map_part(ring, 0, page_bytes(), PROT_READ | PROT_WRITE)) &&
        (ring->written_position = map_part(ring, page_bytes(), written_part_bytes(), PROT_READ)) &&
        (ring->wakes = epoll_create1(EPOLL_CLOEXEC)) >= 0 &&
        epoll_ctl(ring->wakes, EPOLL_CTL_ADD, ring->maps[MAP_OF_HITS], &wake) == 0;
    return is_open ? 0 : -errno;
}

static uint64_t unread_bytes(const struct probe_ring *ring)
{
    return __atomic_load_n(ring->written_position, __ATOMIC_ACQUIRE) - *ring->read_position;
}

static const uint32_t *oldest_header(const struct probe_ring *ring)
{
    size_t offset = page_bytes() + *ring->read_position % PROBE_RING_BYTES;
    return (const uint32_t *)ring->written_position + offset / sizeof(uint32_t);
}

/* Zero when there is none, or it is still being written. */
static uint32_t oldest_record_bytes(const struct probe_ring *ring)
{
    uint32_t header =
        unread_bytes(ring) ? __atomic_load_n(oldest_header(ring), __ATOMIC_ACQUIRE) : 0;
    return header < PROBE_RING_BYTES ? header : 0;
}

bool probe_ring_is_behind(const struct probe_ring *ring)
{
    return unread_bytes(ring) >= PROBE_WAKE_BYTES;
}

bool probe_ring_peek(struct probe_ring *ring, int64_t before_monotonic_ns, struct reader *record)
{
    *record = reader_of((const uint8_t *)oldest_header(ring) + BPF_RINGBUF_HDR_SZ,
                        oldest_record_bytes(ring));
    if (record->left >= 8 && to_ns(load_u64(record->next), 1) < before_monotonic_ns)
        return true;
    epoll_wait(ring->wakes, &(struct epoll_event){0}, 1, 0); /* takes the wake that was served */
    return false;
}

void probe_ring_drop(struct probe_ring *ring, struct reader record)
{
    __atomic_store_n(ring->read_position, *ring->read_position + BPF_RINGBUF_HDR_SZ + record.left,
                     __ATOMIC_RELEASE);
}

uint64_t probe_ring_take_lost(struct probe_ring *ring)
{
    struct probe_counts counts;
    uint64_t before = ring->lost;
    if (probe_program_read_counts(ring->maps, &counts) == 0)
        ring->lost = counts.lost;
    return ring->lost - before;
}

void probe_ring_close(struct probe_ring *ring)
{
    if (ring->read_position)
        munmap(ring->read_position, page_bytes());
    if (ring->written_position)
        munmap(ring->written_position, written_part_bytes());
    if (ring->wakes >= 0)
        close(ring->wakes);
    for (size_t map = 0; map < PROBE_MAP_COUNT; map++)
        if (ring->maps[map] >= 0)
            close(ring->maps[map]);
}
