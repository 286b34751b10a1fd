#include "sources/symbols/stores/transfer.h"

#include "decode/support/text.h"
#include "sources/symbols/progress.h"
#include "sources/symbols/stores/http.h"

#include <inttypes.h>
#include <stdlib.h>
#include <uv.h>

#define TIMEOUT_VARIABLE "WAKETOP_SYMBOL_TIMEOUT"

enum { DEFAULT_TIMEOUT_S = 15, LONGEST_TIMEOUT_S = 3600, SLOWEST_BYTES_PER_S = 1024 };
enum { REDIRECTION_LIMIT = 8, FILE_LIMIT_GIB = 8 };
/* Reading an error's page to its end keeps the connection for the next request. */
enum { PAGE_LIMIT_BYTES = 64 * 1024 };
enum { STATUS_OK = 200, STATUS_NOT_FOUND = 404, STATUS_GONE = 410 };

struct file_transfer {
    struct transfer_order order;
    const char *server;
    unsigned timeout_s;
    struct download_progress progress;
    uint64_t told_ns;

    /* Of the present request. */
    struct http_response response;
    uint64_t received_bytes;
    uint64_t stride_ns, stride_bytes; /* when it was last fast enough, and how far it was then */
    bool has_stalled, is_too_large, was_stopped;
};

static atomic_flag is_in_use = ATOMIC_FLAG_INIT;

static bool is_cancelled(const atomic_bool *cancelled)
{
    return *cancelled || progress_is_cancelled();
}

static unsigned read_timeout_s(void)
{
    const char *text = getenv(TIMEOUT_VARIABLE);
    long seconds = text ? strtol(text, NULL, 10) : 0;
    return seconds > 0 ? (unsigned)MIN(seconds, LONGEST_TIMEOUT_S) : DEFAULT_TIMEOUT_S;
}

static void tell_progress(struct file_transfer *transfer, uint64_t now_ns)
{
    if (now_ns - transfer->told_ns < 2 * (uint64_t)HTTP_TICK_MS * NS_PER_MS)
        return;
    if (transfer->response.status == STATUS_OK) {
        transfer->progress.received_bytes = transfer->received_bytes;
        transfer->progress.total_bytes = transfer->response.total_bytes;
    }
    transfer->told_ns = now_ns;
    progress_tell(&transfer->progress);
}

/* A trickle counts as a stall. */
static bool keeps_pace(struct file_transfer *transfer, uint64_t now_ns)
{
    if (transfer->received_bytes - transfer->stride_bytes >=
        (uint64_t)transfer->timeout_s * SLOWEST_BYTES_PER_S) {
        transfer->stride_ns = now_ns;
        transfer->stride_bytes = transfer->received_bytes;
    }
    return now_ns - transfer->stride_ns < (uint64_t)transfer->timeout_s * NS_PER_S;
}

static bool take(void *context, const void *data, size_t size)
{
    struct file_transfer *transfer = context;
    const struct http_response *response = &transfer->response;
    bool is_file = response->status == STATUS_OK;
    transfer->received_bytes += size;
    transfer->is_too_large = is_file ? MAX(transfer->received_bytes, response->total_bytes) >
                                           (uint64_t)FILE_LIMIT_GIB * 1024 * MIB
                                     : transfer->received_bytes > PAGE_LIMIT_BYTES;
    if (transfer->is_too_large)
        return false;
    transfer->was_stopped =
        is_cancelled(transfer->order.cancelled) ||
        (is_file && size > 0 && !transfer->order.take(transfer->order.context, data, size));
    uint64_t now_ns = uv_hrtime();
    transfer->has_stalled = !keeps_pace(transfer, now_ns);
    tell_progress(transfer, now_ns);
    return !transfer->was_stopped && !transfer->has_stalled;
}

static enum transfer_outcome judge_file(const struct file_transfer *transfer, bool is_whole,
                                        struct fault *problem)
{
    uint64_t total_bytes = transfer->response.total_bytes;
    if (transfer->is_too_large)
        fault_set(problem, "%s from %s has more than the %d GiB that waketop downloads",
                  transfer->order.name, transfer->server, FILE_LIMIT_GIB);
    else if (!is_whole || transfer->received_bytes < total_bytes)
        fault_set(problem, "the download of %s from %s was cut short, after %" PRIu64 " bytes",
                  transfer->order.name, transfer->server, transfer->received_bytes);
    else
        return TRANSFER_DONE;
    return TRANSFER_FAILED;
}

/* The server's own failures name no file, so that the user hears of each only once. */
static enum transfer_outcome request(struct file_transfer *transfer, const struct url *url,
                                     struct fault *problem)
{
    struct fault cause = {""};
    transfer->response = (struct http_response){0};
    transfer->received_bytes = transfer->stride_bytes = 0;
    transfer->stride_ns = uv_hrtime();
    transfer->is_too_large = false;
    bool is_whole =
        os_http_get(url, &transfer->response, (struct http_receiver){take, transfer}, &cause);
    unsigned status = transfer->response.status;
    if (transfer->was_stopped)
        return TRANSFER_STOPPED;
    if (transfer->has_stalled) {
        fault_set(problem,
                  "the symbol server %s timed out after %u s, and is not asked again "
                  "(" TIMEOUT_VARIABLE " sets the seconds)",
                  transfer->server, transfer->timeout_s);
        return TRANSFER_SERVER_FAILED;
    }
    if (status == 0) {
        fault_set(problem, "the symbol server %s cannot be reached: %s", transfer->server,
                  cause.text);
        return TRANSFER_SERVER_FAILED;
    }
    if (status == STATUS_OK)
        return judge_file(transfer, is_whole, problem);
    if (status == STATUS_NOT_FOUND || status == STATUS_GONE)
        return TRANSFER_MISSING;
    fault_set(problem, "the symbol server %s answered with HTTP status %u%s", transfer->server,
              status, status == 401 ? "; give a valid USER:PASSWORD@ in its URL" : "");
    return TRANSFER_FAILED;
}

static bool is_redirected(const struct http_response *response)
{
    return response->status / 100 == 3 && response->location[0];
}

static enum transfer_outcome follow(struct file_transfer *transfer, struct url url,
                                    struct fault *problem)
{
    for (unsigned count = 0;; count++) {
        enum transfer_outcome outcome = request(transfer, &url, problem);
        if (outcome != TRANSFER_FAILED || !is_redirected(&transfer->response))
            return outcome;
        bool was_secure = url.is_secure;
        const char *fault = count == REDIRECTION_LIMIT ? "too many times"
                            : !url_follow(&url, transfer->response.location)
                                ? "to an address that is not valid http or https"
                            : was_secure && !url.is_secure ? "from https to http, which is not safe"
                                                           : NULL;
        if (fault) {
            fault_set(problem, "the symbol server %s redirected %s", transfer->server, fault);
            return TRANSFER_FAILED;
        }
    }
}

enum transfer_outcome transfer_run(const struct url *url, struct transfer_order order,
                                   struct fault *problem)
{
    /* Waiting for a mutex could not be cancelled. */
    for (;; uv_sleep(HTTP_TICK_MS)) {
        if (is_cancelled(order.cancelled))
            return TRANSFER_STOPPED;
        if (!atomic_flag_test_and_set(&is_in_use))
            break;
    }
    struct file_transfer transfer = {order, url->host, read_timeout_s(),
                                     .progress.is_running = true};
    struct fault failure = {""};
    text_copy(transfer.progress.name, sizeof transfer.progress.name, order.name);
    progress_tell(&transfer.progress);
    enum transfer_outcome outcome = follow(&transfer, *url, &failure);
    progress_tell(&(struct download_progress){0});
    atomic_flag_clear(&is_in_use);
    if (outcome == TRANSFER_FAILED || outcome == TRANSFER_SERVER_FAILED)
        *problem = failure;
    else if (outcome == TRANSFER_STOPPED && progress_is_cancelled())
        fault_set(problem, "the download of %s was cancelled", order.name);
    return outcome;
}
