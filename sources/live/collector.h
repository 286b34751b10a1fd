/* One way of watching this machine. The live source runs the first idle collector that opens, and
 * beside it each auxiliary collector that --collect asks for. */
#pragma once

#include "decode/recording/segment.h"
#include "decode/running/thread_marks.h"
#include "decode/wake/waker_table.h"
#include "sources/os.h"
#include "sources/source.h"
#include "sources/symbols/symbols.h"

struct chains;

/* What the live source shares with its collector. */
struct collector_context {
    uv_loop_t *loop;
    const struct live_settings *settings;
    struct os_machine *machine;
    struct chunk_sink sink;  /* for what is neither an event nor a fact */
    struct batch_sink early; /* takes what a long `poll` has so far, once the basis is settled */
    struct symbols *symbols; /* a collector only asks: the source hands on the answers */
    struct waker_table *threads; /* gives numbers to threads; only for the loop's thread */
    const struct chains *chains; /* what each CPU was doing at the last poll */
    uv_async_t *doorbell;        /* ring it, from any thread, when a buffer is half full */
    /* The OS's counters at the last two refreshes. They are read before `poll`. */
    struct cpu_times before, after;
    bool refreshed; /* false when the doorbell caused this poll, and they are not new */
    /* Events from before `released_ns` would be late. Those before the watermark go on next. */
    int64_t released_ns, watermark_ns;
    bool is_past_end; /* what is logged or lost from now on is no part of the capture */

    /* The collector sets the rest. */
    /* uv_hrtime() at the capture's time zero. Where that clock stands still in a suspension, the
     * live source then moves this back by the sleep's length, so do not keep a copy. */
    _Atomic uint64_t origin_hrtime_ns;
    unsigned forgone;      /* what was to be collected, but had to go; a note says why */
    enum basis basis;      /* may change until the first events are handed over */
    bool has_all_switches; /* it gives every context switch, and so who ran; set in `open` */
    struct snapshot_ring *snapshot_ring; /* where it leaves PT snapshots, if it takes any */
    struct address_tagger routine_namer; /* for the waker table, if it knows the drivers */
    bool logs_switches;                  /* those that a placement needs */
    struct thread_marks *switched_to;    /* by those switches, up to the last poll */
    struct placement *placement;         /* for the pipeline to feed, if it has one */
    /* Where the OS walks stacks for it: the switch for that, and what the pipeline is to join. */
    struct walker *walker;
    struct walks *walks;
    enum watts_basis watts_basis; /* set in `open`, by the first that can give GAUGE_WATTS */
    int64_t hardware_sleep_ns;    /* set in `take_missed_ns`, as an EVENT_RESUME holds it */
    uint64_t records, lost, undecoded;
    bool has_news;         /* set in `poll`: its facts should not wait for the next refresh */
    bool is_stalled;       /* what is due has not come, though it still may; a note says so */
    bool has_failed_check; /* set in `explain`: `waketop doctor` is to find fault */
    bool stopped;          /* from outside; the collector adds a note that says how */
};

static inline int64_t collector_now_ns(const struct collector_context *context)
{
    return (int64_t)(uv_hrtime() - context->origin_hrtime_ns);
}

struct collector {
    const char *name;
    const char *description;
    int64_t delay_ns; /* how late an event may arrive, where that is fixed */
    /* An auxiliary collector runs when any of these is collected. If it does not open, its cause
     * becomes the note of this topic. One that names no topic fails without a note: the zero is
     * NOTE_NO_IDLE, which belongs to the idle collectors. */
    unsigned collects;
    enum note_topic refusal_topic;

    /* Returns the collector's state, or NULL with the cause and the remedy. Leaves nothing. */
    void *(*open)(struct collector_context *context, struct fault *fault);
    void (*poll)(void *self, struct batch *out); /* an auxiliary collector's may be NULL */
    void (*close)(void *self);

    /* The rest may be NULL. */
    /* For events that are late by no fixed time. Takes in what has arrived, and returns the time
     * before which nothing more will: INT64_MAX if it awaits nothing. Every poll follows one. */
    int64_t (*receive)(void *self);
    /* Shows an auxiliary collector all the kernel's routines so far, at each refresh and at the
     * end. */
    void (*symbolize)(void *self, const struct address_list *routines);
    /* For an auxiliary collector that adds time up. The spans follow each other, but for
     * suspensions, and none crosses the end of a chunk. It dates its totals at the last moment of
     * each. The rest up to the watermark follows at once, so one reading can serve for all. */
    void (*conclude)(void *self, struct span span, int64_t watermark_ns, struct batch *out);
    /* For an auxiliary collector whose last reading belongs at the capture's very end. Its `stop`
     * comes after the idle collector's, which may take seconds. */
    void (*mark_end)(void *self);
    /* Stops collecting, so that the next poll has everything up to now, without the delay. */
    void (*stop)(void *self);
    /* After the end, once the downloads of symbols have ended or been given up: hands on what has
     * waited for them. */
    void (*deliver_last)(void *self, struct bytes *facts);
    /* The CPU came online, or fell silent while the OS saw it work: attach to it afresh. An
     * auxiliary collector is told whenever the idle one is. */
    void (*reattach)(void *self, unsigned cpu);
    /* Optional. Whether a CPU needs reattaching. Asking may interrupt it, so ask only on suspicion.
     */
    bool (*is_detached)(void *self, unsigned cpu);
    /* How long uv_hrtime has stood still in suspensions since this was last asked. */
    int64_t (*take_missed_ns)(void *self);
    /* Ignores what is not meant for it. A poll follows at once. */
    void (*serve)(void *self, const struct live_request *request);
    /* Appends lines for `waketop doctor`; with `raw_samples`, raw payloads too. */
    void (*explain)(void *self, struct bytes *text, bool raw_samples);
};

/* Polls the OS's totals. It needs no rights, and works everywhere. */
extern const struct collector counters_collector;
/* An auxiliary collector that takes Intel PT snapshots. */
extern const struct collector pt_collector;
