/* The real-time callback, fed as ETW feeds it. */
#include "sources/windows/etw/inbox.h"
#include "tests/support/check.h"

static const GUID thread_group = {
    0x3d6fa8d1, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}};

static struct inbox *open_inbox(void)
{
    struct inbox *inbox = array_allocate(1, sizeof *inbox);
    inbox_init(inbox, 4, NULL);
    inbox->decoder.clock = (struct etw_clock){0, 10000000};
    return inbox;
}

static void close_inbox(struct inbox *inbox, struct batch *taken)
{
    batch_free(taken);
    inbox_free(inbox);
    free(inbox);
}

static void receive_readying(struct inbox *inbox, ULONG by_tid)
{
    uint32_t payload[2] = {77, 0};
    inbox_receive(&(EVENT_RECORD){.EventHeader = {.Flags = EVENT_HEADER_FLAG_64_BIT_HEADER,
                                                  .ThreadId = by_tid,
                                                  .ProcessId = by_tid,
                                                  .TimeStamp.QuadPart = 10,
                                                  .ProviderId = thread_group,
                                                  .EventDescriptor = {.Opcode = 50, .Version = 2}},
                                  .BufferContext.ProcessorIndex = 3,
                                  .UserDataLength = sizeof payload,
                                  .UserData = payload,
                                  .UserContext = inbox});
}

TEST(a_record_keeps_its_thread_unless_it_has_none)
{
    struct inbox *inbox = open_inbox();
    struct batch taken = {0};
    receive_readying(inbox, 42);
    receive_readying(inbox, UINT32_MAX);
    inbox_take(inbox, &taken, 0);
    assert_int_equal(taken.events.count, 2);
    assert_int_equal(taken.events.items[0].cpu, 3);
    assert_int_equal(taken.events.items[0].time_ns, 1000);
    assert_int_equal(taken.events.items[0].ready.tid, 77);
    assert_int_equal(taken.events.items[0].ready.by_tid, 42);
    assert_int_equal(taken.events.items[1].ready.by_tid, 0);
    close_inbox(inbox, &taken);
}

TEST(a_flood_is_dropped_in_one_counted_piece_and_takes_no_memory)
{
    struct inbox *inbox = open_inbox();
    struct batch taken = {0};
    size_t capacity = inbox->batch.events.capacity, sent = 2 * capacity;
    for (size_t i = 0; i < sent; i++)
        receive_readying(inbox, 42);
    struct inbox_counts counts = inbox_take(inbox, &taken, 0);
    assert_int_equal(taken.events.capacity, capacity);
    assert_int_equal(counts.records + counts.dropped, sent);
    assert_int_equal(taken.events.count, counts.records + 4); /* a loss for each CPU */
    assert_int_equal(taken.events.items[counts.records].kind, EVENT_LOSS);

    batch_clear(&taken);
    receive_readying(inbox, 42);
    assert_int_equal(inbox_take(inbox, &taken, 0).dropped, counts.dropped);
    assert_int_equal(taken.events.count, 1);
    close_inbox(inbox, &taken);
}

RUN_TESTS(T(a_record_keeps_its_thread_unless_it_has_none),
          T(a_flood_is_dropped_in_one_counted_piece_and_takes_no_memory))
