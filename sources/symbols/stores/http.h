/* One request, through the system's library, which is loaded for the first. */
#pragma once

#include "decode/support/fault.h"
#include "sources/symbols/stores/url.h"

enum { HTTP_TICK_MS = 100 };
#define HTTP_AGENT "waketop/" WAKETOP_VERSION

struct http_response {
    unsigned status;      /* zero until the head has come */
    uint64_t total_bytes; /* zero when it is not stated */
    char location[URL_LIMIT_BYTES];
};

struct http_receiver {
    /* Takes the next part of the body, and at each tick an empty one. False ends the request. */
    bool (*take)(void *context, const void *data, size_t size);
    void *context;
};

/* It follows no redirection and has no time-out. It uses the system's proxy, but not for loopback.
 * False when it did not reach the end: then the fault has the cause in a few words, unless the
 * receiver ended it. Only one thread at a time may call it. */
bool os_http_get(const struct url *url, struct http_response *response,
                 struct http_receiver receiver, struct fault *fault);
