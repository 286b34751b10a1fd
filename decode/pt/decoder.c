#include "decode/pt/decoder.h"

#include "decode/pt/code_file.h"
#include "decode/support/text.h"

#include <intel-pt.h>
#include <limits.h>

enum {
    /* With the wrong code, direct jumps can lead in a circle that needs no packet. */
    BLOCKS_WITHOUT_PACKET_LIMIT = 32 * 1024,
    ERROR_CIRCLE = 0xff,
};

struct pt_decoder {
    const struct pt_snapshot *snapshot;
    struct pt_decoder_settings settings;
    struct pt_config config;
    struct pt_image *image;
    struct code_file file;

    enum { PHASE_OVER, PHASE_BLOCKS, PHASE_TARGETS } phase;
    struct pt_block_decoder *blocks;
    struct packet_reader targets;
    int status;
    size_t stretch, end, targets_from;
    uint64_t missing_address, last_address, checked_offset;
    unsigned blocks_until_check;
    bool has_time, has_code_run, has_shown_damage;
};

static int read_code(uint8_t *out, size_t size, const struct pt_asid *space, uint64_t address,
                     void *context)
{
    struct pt_decoder *self = context;
    size_t got = pt_snapshot_read_code(self->snapshot, address, out, size);
    (void)space;
    if (got < size && self->settings.fetch &&
        self->settings.fetch(self->settings.context, address + got))
        got = pt_snapshot_read_code(self->snapshot, address, out, size);
    if (got == 0)
        self->missing_address = address;
    return got > 0 ? (int)got : -pte_nomap;
}

static void configure(struct pt_config *config, const struct pt_snapshot_header *header)
{
    pt_config_init(config);
    config->flags.variant.block.end_on_call = config->flags.variant.block.end_on_jump = 1;
    config->cpu = (struct pt_cpu){pcv_intel, (uint16_t)header->model.family,
                                  (uint8_t)header->model.model, (uint8_t)header->model.stepping};
    if (header->origin == ORIGIN_STEPPED)
        return;
    pt_cpu_errata(&config->errata, &config->cpu);
    /* Most processors have this one, and its workaround harms none. */
    config->errata.bdm70 |= header->model.family == 0;
    config->cpuid_0x15_eax = header->tsc_per_ctc_denominator;
    config->cpuid_0x15_ebx = header->tsc_per_ctc_numerator;
    config->mtc_freq = header->mtc_period & 0xf;
    config->nom_freq = (uint8_t)header->nominal_ratio;
    if (header->filter.to > header->filter.from) {
        config->addr_filter.config.ctl.addr0_cfg = 1;
        config->addr_filter.addr0_a = header->filter.from;
        config->addr_filter.addr0_b = header->filter.to - 1;
    }
}

struct pt_decoder *pt_decoder_open(const struct pt_snapshot *snapshot,
                                   struct pt_decoder_settings settings)
{
    struct pt_decoder *self = array_allocate(1, sizeof *self);
    self->snapshot = snapshot;
    self->settings = settings;
    configure(&self->config, &snapshot->header);
    self->image = pt_image_alloc(NULL);
    pt_image_set_callback(self->image, read_code, self);
    if (settings.is_for_long)
        code_file_open(&self->file, snapshot, self->image);
    return self;
}

static void end_stretch(struct pt_decoder *self)
{
    pt_blk_free_decoder(self->blocks);
    self->blocks = NULL;
    packets_close(&self->targets);
    self->phase = PHASE_OVER;
}

void pt_decoder_close(struct pt_decoder *decoder)
{
    if (!decoder)
        return;
    end_stretch(decoder);
    pt_image_free(decoder->image);
    code_file_close(&decoder->file);
    free(decoder);
}

/* A stretch's flow runs on to the address that the next one's header gives, so libipt is shown that
 * header too. It is not when tracing was off there, whatever the header says (erratum BDM70). */
static size_t end_with_next_header(const struct bytes *trace, size_t next)
{
    struct packet_reader reader;
    struct packet packet = {0};
    bool has_address = false;
    size_t end = next;
    if (next == trace->count)
        return next;
    packets_open(&reader, trace, next);
    while (packets_next(&reader, &packet) &&
           (packet.role == ROLE_NONE || packet.role == ROLE_SOURCE))
        has_address |= packet.has_address;
    if (has_address && packet.role == ROLE_HEADER_END) {
        end = reader.offset;
        while (packets_next(&reader, &packet) && packet.role == ROLE_NONE)
            continue;
    }
    packets_close(&reader);
    return packet.role == ROLE_ENABLE ? next : end;
}

/* Zero when there is none. From 2.1 on, libipt insists on the counts of lost packets. */
static uint64_t time_of(struct pt_block_decoder *blocks)
{
    uint64_t tsc = 0;
    uint32_t lost_mtc, lost_cyc;
    return pt_blk_time(blocks, &tsc, &lost_mtc, &lost_cyc) < 0 ? 0 : tsc;
}

size_t pt_decoder_begin(struct pt_decoder *decoder, size_t stretch)
{
    const struct bytes *trace = &decoder->snapshot->trace;
    end_stretch(decoder);
    decoder->stretch = stretch;
    decoder->end = pt_stretch_end(trace, stretch);
    decoder->config.begin = trace->items + stretch;
    decoder->config.end = trace->items + end_with_next_header(trace, decoder->end);
    decoder->blocks = pt_blk_alloc_decoder(&decoder->config);
    pt_blk_set_image(decoder->blocks, decoder->image);
    decoder->status = decoder->blocks ? pt_blk_sync_set(decoder->blocks, 0) : -pte_nomem;
    decoder->has_time = time_of(decoder->blocks) != 0;
    decoder->has_code_run = false;
    decoder->last_address = decoder->checked_offset = 0;
    decoder->blocks_until_check = BLOCKS_WITHOUT_PACKET_LIMIT;
    decoder->phase = PHASE_BLOCKS;
    return decoder->end;
}

static struct run note(enum run_kind kind, uint64_t address)
{
    return (struct run){.address = address, .rows = 1, .kind = (uint8_t)kind};
}

/* Returns whether the event is a row of the flow. */
static bool take_event(struct pt_decoder *self, struct run *run)
{
    struct pt_event event;
    self->status = pt_blk_event(self->blocks, &event, sizeof event);
    if (self->status < 0)
        return false;
    self->has_time |= event.has_tsc;
    if (event.status_update)
        return false;
    switch (event.type) {
    case ptev_disabled: *run = note(RUN_PAUSE, 0); return true;
    case ptev_async_disabled: *run = note(RUN_SUSPENSION, 0); return true;
    case ptev_async_branch:
        *run = note(RUN_INTERRUPT, event.ip_suppressed ? 0 : event.variant.async_branch.to);
        return true;
    case ptev_overflow: *run = note(RUN_OVERFLOW, 0); return true;
    default: return false;
    }
}

static void check_progress(struct pt_decoder *self)
{
    uint64_t offset = 0;
    pt_blk_get_offset(self->blocks, &offset);
    if (offset == self->checked_offset)
        self->status = -ERROR_CIRCLE;
    self->checked_offset = offset;
    self->blocks_until_check = BLOCKS_WITHOUT_PACKET_LIMIT;
}

static bool yields_block(int status)
{
    return !(status & (INT_MIN | pts_event_pending | pts_eos));
}

static enum transfer transfer_of(const struct pt_block *block)
{
    static const uint8_t transfers[16] = {
        [ptic_call] = TRANSFER_CALL,         [ptic_return] = TRANSFER_RETURN,
        [ptic_jump] = TRANSFER_JUMP,         [ptic_cond_jump] = TRANSFER_BRANCH,
        [ptic_far_call] = TRANSFER_FAR_CALL, [ptic_far_return] = TRANSFER_FAR_RETURN,
        [ptic_far_jump] = TRANSFER_FAR_JUMP};
    return transfers[block->iclass % COUNT_OF(transfers)];
}

/* A block that comes with an error still holds the instructions before it. */
static bool take_block(struct pt_decoder *self, const struct pt_block *block, struct run *run)
{
    if (block->ninsn == 0) {
        self->last_address = block->ip ? block->ip : self->last_address;
        return false;
    }
    self->last_address = block->end_ip;
    *run = (struct run){.address = block->ip,
                        .last_address = block->end_ip,
                        .tsc = self->has_time ? time_of(self->blocks) : 0,
                        .rows = block->ninsn,
                        .transfer = (uint8_t)transfer_of(block),
                        .bits = (uint8_t)(8 << block->mode)};
    return true;
}

/* Adds up the blocks that stay, and takes the next. Nearly all of a long trace passes through this
 * loop, so it does the least for the commonest block, which ends in a conditional branch. */
static inline bool take_blocks(struct pt_decoder *self, struct stay *stay, struct run *run)
{
    struct pt_block block;
    uint64_t reach = stay->transfer <= TRANSFER_JUMP ? stay->range.to - stay->range.from : 0;
    uint64_t rows = 0;
    unsigned blocks_left = self->blocks_until_check;
    int status;
    for (;;) {
        status = pt_blk_next(self->blocks, &block, sizeof block);
        if (--blocks_left == 0 || !yields_block(status) || block.ip - stay->range.from >= reach ||
            (self->has_time && time_of(self->blocks) > stay->tsc))
            break;
        rows += block.ninsn;
        if (block.iclass == ptic_cond_jump || block.ninsn == 0)
            continue;
        self->last_address = block.end_ip;
        stay->transfer = (uint8_t)transfer_of(&block);
        reach = stay->transfer <= TRANSFER_JUMP ? reach : 0;
    }
    stay->rows += rows;
    self->status = status;
    self->blocks_until_check = blocks_left;
    self->has_code_run |= rows + block.ninsn > 0;
    return take_block(self, &block, run);
}

/* libipt calls an instruction bad when its bytes run out, or lie in a gap of the code file. */
static bool ran_out_of_code(struct pt_decoder *self)
{
    struct instruction instruction;
    uint8_t bytes[INSTRUCTION_LIMIT_BYTES];
    uint64_t address = self->last_address;
    if (instruction_at(self->snapshot, address, 64, &instruction))
        address += instruction.size;
    size_t size = pt_snapshot_read_code(self->snapshot, address, bytes, sizeof bytes);
    self->missing_address = address + size;
    return size < sizeof bytes;
}

/* Returns whether it ended in an error, which is then a row. */
static bool end_blocks(struct pt_decoder *self, struct run *run)
{
    const struct bytes *trace = &self->snapshot->trace;
    int error = self->status < 0 ? -self->status : pte_eos;
    uint64_t offset = 0;
    pt_blk_get_offset(self->blocks, &offset);
    end_stretch(self);
    if (error == pte_eos)
        return false;
    if (error == pte_nomap || (error == pte_bad_insn && ran_out_of_code(self)))
        *run = note(RUN_MISSING_CODE, self->missing_address);
    else
        *run = note(RUN_ERROR, self->last_address);
    run->error = (uint8_t)error;
    self->has_shown_damage = error == pte_bad_opc || error == pte_bad_packet;
    self->targets_from = self->stretch + (self->has_code_run ? (size_t)offset : 0);
    run->offset = (uint32_t)MIN(self->targets_from, self->end - 1);
    if (self->settings.lists_targets) {
        packets_open(&self->targets, trace, self->stretch);
        self->phase = PHASE_TARGETS;
    }
    return true;
}

static bool take_target(struct pt_decoder *self, struct run *run)
{
    struct packet packet;
    if (!packets_next(&self->targets, &packet)) {
        end_stretch(self);
        return false;
    }
    if (packet.offset < self->targets_from)
        return false;
    if (packet.role == ROLE_OVERFLOW)
        *run = note(RUN_OVERFLOW, 0);
    else if (packet.role == ROLE_DAMAGE && !self->has_shown_damage)
        *run = (struct run){.rows = 1, .kind = RUN_ERROR, .error = pte_bad_opc};
    else if ((packet.role == ROLE_TARGET || packet.role == ROLE_ENABLE) && packet.has_address)
        *run = note(RUN_TARGET, packet.value);
    else
        return false;
    run->offset = (uint32_t)packet.offset;
    return true;
}

/* Returns whether that made a row. */
static bool take_other(struct pt_decoder *self, struct run *run)
{
    if (self->phase == PHASE_TARGETS)
        return take_target(self, run);
    if (self->status >= 0 && self->status & pts_event_pending)
        return take_event(self, run);
    if (!yields_block(self->status))
        return end_blocks(self, run);
    check_progress(self);
    return false;
}

bool pt_decoder_next_after(struct pt_decoder *decoder, struct stay *stay, struct run *run)
{
    while (decoder->phase != PHASE_OVER) {
        bool has_block = decoder->phase == PHASE_BLOCKS && yields_block(decoder->status) &&
                         decoder->blocks_until_check > 0;
        if (has_block ? take_blocks(decoder, stay, run) : take_other(decoder, run))
            return true;
    }
    return false;
}

bool pt_decoder_next(struct pt_decoder *decoder, struct run *run)
{
    return pt_decoder_next_after(decoder, &(struct stay){0}, run);
}

static const char *error_cause(unsigned error)
{
    switch (error) {
    case pte_bad_opc:
    case pte_bad_packet:
    case pte_bad_context: return "the packets are damaged";
    case ERROR_CIRCLE:
    case pte_bad_query:
    case pte_bad_insn:
    case pte_bad_retcomp:
    case pte_retstack_empty:
    case pte_bad_status_update: return "the code does not fit the trace; is it the wrong image?";
    default: return "the trace cannot be decoded";
    }
}

struct place_name pt_run_text(const struct pt_snapshot *snapshot, const struct run *run)
{
    struct place_name out = {""}, place = pt_snapshot_name(snapshot, run->address);
    char *text = out.text;
    switch (run->kind) {
    case RUN_PAUSE: text_copy(text, sizeof out, "left the traced code"); break;
    case RUN_SUSPENSION: text_copy(text, sizeof out, "tracing stopped"); break;
    case RUN_INTERRUPT: text_copy(text, sizeof out, "interrupted"); break;
    case RUN_OVERFLOW: text_copy(text, sizeof out, "overflow: the CPU dropped packets"); break;
    case RUN_MISSING_CODE: text_append(text, sizeof out, "no code at %s", place.text); break;
    case RUN_ERROR:
        text_append(text, sizeof out, "error: %s (%s%s%s)", error_cause(run->error),
                    run->error == ERROR_CIRCLE ? "a loop without packets"
                                               : pt_errstr((enum pt_error_code)run->error),
                    run->address ? ", near " : "", run->address ? place.text : "");
        break;
    default: text_append(text, sizeof out, "branch to %s", place.text);
    }
    return out;
}
