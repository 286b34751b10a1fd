/* Through libcurl. It brings some thirty libraries with it, so it is loaded only when needed. */
#include "sources/symbols/stores/http.h"

#include "decode/support/bytes.h"
#include "decode/support/text.h"

#include <curl/curl.h>
#include <dlfcn.h>

#define EACH_FUNCTION(DO)                                                                          \
    DO(global_init)                                                                                \
    DO(easy_init)                                                                                  \
    DO(easy_setopt)                                                                                \
    DO(easy_getinfo)                                                                               \
    DO(easy_strerror)                                                                              \
    DO(easy_cleanup)                                                                               \
    DO(multi_init)                                                                                 \
    DO(multi_add_handle)                                                                           \
    DO(multi_perform)                                                                              \
    DO(multi_poll)                                                                                 \
    DO(multi_info_read)                                                                            \
    DO(multi_remove_handle)

static struct {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    EACH_FUNCTION(DECLARE)
    CURLM *session; /* which keeps connections between requests */
} curl;

struct curl_request {
    CURL *handle;
    struct http_response *response;
    struct http_receiver receiver;
};

static bool load(struct fault *fault)
{
    static const char *const names[] = {"libcurl.so.4", "libcurl-gnutls.so.4"};
    void *library = NULL;
    for (size_t i = 0; i < COUNT_OF(names) && !library; i++)
        library = dlopen(names[i], RTLD_NOW | RTLD_LOCAL);
    bool is_whole = library != NULL;
#define FIND(name) is_whole = is_whole && (curl.name = dlsym(library, "curl_" #name));
    EACH_FUNCTION(FIND)
    if (!is_whole)
        return fault_set(fault, "downloads need libcurl 7.66 or later, so install it (libcurl4)");
    if (curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK)
        curl.session = curl.multi_init();
    return curl.session || fault_set(fault, "libcurl failed to start");
}

static void read_head(const struct curl_request *request)
{
    long status = 0;
    curl_off_t total_bytes = 0;
    curl.easy_getinfo(request->handle, CURLINFO_RESPONSE_CODE, &status);
    curl.easy_getinfo(request->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &total_bytes);
    request->response->status = (unsigned)status;
    request->response->total_bytes = (uint64_t)MAX(total_bytes, 0);
}

static size_t take_body(char *data, size_t size, size_t count, void *context)
{
    const struct curl_request *request = context;
    read_head(request);
    return request->receiver.take(request->receiver.context, data, size * count) ? size * count : 0;
}

static void set_options(struct curl_request *request, const struct url *url)
{
    CURL *handle = request->handle;
    struct bytes address = {0};
    bytes_printf(&address, "%s://%s%s", url->is_secure ? "https" : "http", url->host, url->target);
    curl.easy_setopt(handle, CURLOPT_URL, address.items);
    ARRAY_FREE(&address);
    curl.easy_setopt(handle, CURLOPT_USERAGENT, HTTP_AGENT);
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl.easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L); /* or ending would wait for a name server */
#endif
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, request);
    const char *authorities = getenv("SSL_CERT_FILE"); /* which curl heeds, but not its library */
    if (authorities && authorities[0])
        curl.easy_setopt(handle, CURLOPT_CAINFO, authorities);
    if (url_is_loopback(url))
        curl.easy_setopt(handle, CURLOPT_PROXY, "");
    if (url_has_credentials(url)) {
        curl.easy_setopt(handle, CURLOPT_USERNAME, url->user);
        curl.easy_setopt(handle, CURLOPT_PASSWORD, url->password);
    }
}

static CURLcode perform(const struct curl_request *request)
{
    for (int count;;) {
        if (curl.multi_perform(curl.session, &count) != CURLM_OK)
            return CURLE_FAILED_INIT;
        const CURLMsg *end = curl.multi_info_read(curl.session, &count);
        read_head(request);
        if (end)
            return end->data.result;
        if (!request->receiver.take(request->receiver.context, NULL, 0))
            return CURLE_ABORTED_BY_CALLBACK;
        if (curl.multi_poll(curl.session, NULL, 0, HTTP_TICK_MS, NULL) != CURLM_OK)
            return CURLE_FAILED_INIT;
    }
}

bool os_http_get(const struct url *url, struct http_response *response,
                 struct http_receiver receiver, struct fault *fault)
{
    if (!curl.session && !load(fault))
        return false;
    struct curl_request request = {curl.easy_init(), response, receiver};
    if (!request.handle)
        return fault_set(fault, "libcurl failed to start");
    set_options(&request, url);
    CURLcode result = curl.multi_add_handle(curl.session, request.handle) == CURLM_OK
                          ? perform(&request)
                          : CURLE_FAILED_INIT;
    const char *location = NULL;
    curl.easy_getinfo(request.handle, CURLINFO_REDIRECT_URL, &location);
    text_copy(response->location, sizeof response->location, location ? location : "");
    curl.multi_remove_handle(curl.session, request.handle);
    curl.easy_cleanup(request.handle);
    return result == CURLE_OK || fault_set(fault, "%s", curl.easy_strerror(result));
}
