/* Through WinHTTP, and asynchronously, since only then may a request be cancelled. */
#include "sources/symbols/stores/http.h"

#include "decode/support/array.h"
#include "decode/support/text.h"
#include "sources/windows/wide.h"

#include <wchar.h>
#include <winhttp.h>

#define EACH_FUNCTION(DO)                                                                          \
    DO(Open)                                                                                       \
    DO(SetTimeouts)                                                                                \
    DO(Connect)                                                                                    \
    DO(OpenRequest)                                                                                \
    DO(SetOption)                                                                                  \
    DO(SetStatusCallback)                                                                          \
    DO(SetCredentials)                                                                             \
    DO(SendRequest)                                                                                \
    DO(ReceiveResponse)                                                                            \
    DO(QueryHeaders)                                                                               \
    DO(QueryDataAvailable)                                                                         \
    DO(ReadData)                                                                                   \
    DO(CloseHandle)

enum { PART_BYTES = 64 * 1024 };

static struct {
#define DECLARE(name) __typeof__(WinHttp##name) *(name);
    EACH_FUNCTION(DECLARE)
    bool is_loaded;
    HINTERNET direct_session, usual_session; /* which keep connections between requests */
} winhttp;

/* WinHTTP may use it after the request has been given up, so its last call frees it. */
struct pending_call {
    HANDLE end;
    DWORD error, size;
    uint8_t part[PART_BYTES];
};

struct winhttp_request {
    HINTERNET handle;
    struct pending_call *call;
    struct http_receiver receiver;
    DWORD error;
};

static bool load(void)
{
    HMODULE library = LoadLibraryExW(L"winhttp.dll", NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
    bool is_whole = library != NULL;
#define FIND(name)                                                                                 \
    is_whole = is_whole && (winhttp.name = (void *)GetProcAddress(library, "WinHttp" #name));
    EACH_FUNCTION(FIND)
    winhttp.is_loaded = is_whole;
    return is_whole;
}

static HINTERNET session_for(const struct url *url)
{
    bool is_direct = url_is_loopback(url);
    HINTERNET *session = is_direct ? &winhttp.direct_session : &winhttp.usual_session;
    if (!*session) {
        *session = winhttp.Open(L"" HTTP_AGENT,
                                is_direct ? WINHTTP_ACCESS_TYPE_NO_PROXY
                                          : WINHTTP_ACCESS_TYPE_AUTOMATIC_PROXY,
                                NULL, NULL, WINHTTP_FLAG_ASYNC);
        if (*session)
            winhttp.SetTimeouts(*session, 0, 0, 0, 0); /* none */
    }
    return *session;
}

static void CALLBACK on_status(HINTERNET handle, DWORD_PTR context, DWORD status, void *details,
                               DWORD size)
{
    (void)handle;
    struct pending_call *call = (struct pending_call *)context;
    switch (status) {
    case WINHTTP_CALLBACK_STATUS_HANDLE_CLOSING:
        CloseHandle(call->end);
        free(call);
        return;
    case WINHTTP_CALLBACK_STATUS_REQUEST_ERROR:
        call->error = ((const WINHTTP_ASYNC_RESULT *)details)->dwError;
        break;
    case WINHTTP_CALLBACK_STATUS_DATA_AVAILABLE: call->size = *(const DWORD *)details; break;
    case WINHTTP_CALLBACK_STATUS_READ_COMPLETE: call->size = size; break;
    case WINHTTP_CALLBACK_STATUS_SENDREQUEST_COMPLETE:
    case WINHTTP_CALLBACK_STATUS_HEADERS_AVAILABLE: break;
    default: return;
    }
    SetEvent(call->end);
}

static bool check(struct winhttp_request *request, BOOL has_succeeded)
{
    if (!has_succeeded)
        request->error = GetLastError();
    return has_succeeded;
}

static bool await(struct winhttp_request *request, BOOL has_started)
{
    if (!check(request, has_started))
        return false;
    while (WaitForSingleObject(request->call->end, HTTP_TICK_MS) != WAIT_OBJECT_0)
        if (!request->receiver.take(request->receiver.context, NULL, 0))
            return false;
    request->error = request->call->error;
    return !request->error;
}

static bool attach_call(struct winhttp_request *request)
{
    struct pending_call *call = array_allocate(1, sizeof *call);
    DWORD_PTR context = (DWORD_PTR)call;
    call->end = CreateEventW(NULL, FALSE, FALSE, NULL);
    if (check(request, call->end &&
                           winhttp.SetOption(request->handle, WINHTTP_OPTION_CONTEXT_VALUE,
                                             &context, sizeof context) &&
                           winhttp.SetStatusCallback(request->handle, on_status,
                                                     WINHTTP_CALLBACK_FLAG_ALL_COMPLETIONS |
                                                         WINHTTP_CALLBACK_FLAG_HANDLES,
                                                     0) != WINHTTP_INVALID_STATUS_CALLBACK)) {
        request->call = call;
        return true;
    }
    if (call->end)
        CloseHandle(call->end);
    free(call);
    return false;
}

static wchar_t *widen(const char *text)
{
    return wide_from_utf8(text, strlen(text), NULL);
}

static bool set_options(struct winhttp_request *request, const struct url *url)
{
    DWORD unwanted = WINHTTP_DISABLE_REDIRECTS | WINHTTP_DISABLE_COOKIES;
    wchar_t *user = widen(url->user), *password = widen(url->password);
    bool is_set = check(
        request, winhttp.SetOption(request->handle, WINHTTP_OPTION_DISABLE_FEATURE, &unwanted,
                                   sizeof unwanted) &&
                     (!url_has_credentials(url) ||
                      winhttp.SetCredentials(request->handle, WINHTTP_AUTH_TARGET_SERVER,
                                             WINHTTP_AUTH_SCHEME_BASIC, user, password, NULL)));
    free(user);
    free(password);
    return is_set;
}

/* Empty when the response has none. */
static void read_header(HINTERNET request, DWORD which, char *out, size_t size)
{
    wchar_t wide[URL_LIMIT_BYTES];
    if (!winhttp.QueryHeaders(request, which, NULL, wide, &(DWORD){sizeof wide}, NULL))
        wide[0] = L'\0';
    char *text = wide_to_utf8(wide);
    text_copy(out, size, text);
    free(text);
}

static uint64_t read_number(HINTERNET request, DWORD which)
{
    char text[32];
    read_header(request, which, text, sizeof text);
    return strtoull(text, NULL, 10);
}

/* A read alone would wait until its buffer is full. */
static bool read_body(struct winhttp_request *request)
{
    struct pending_call *call = request->call;
    while (await(request, winhttp.QueryDataAvailable(request->handle, NULL))) {
        if (call->size > 0 && !await(request, winhttp.ReadData(request->handle, call->part,
                                                               MIN(call->size, PART_BYTES), NULL)))
            return false;
        if (call->size == 0)
            return true;
        if (!request->receiver.take(request->receiver.context, call->part, call->size))
            return false;
    }
    return false;
}

static bool perform(struct winhttp_request *request, struct http_response *response)
{
    HINTERNET handle = request->handle;
    if (!await(request,
               winhttp.SendRequest(handle, NULL, 0, NULL, 0, 0, (DWORD_PTR)request->call)) ||
        !await(request, winhttp.ReceiveResponse(handle, NULL)))
        return false;
    response->status = (unsigned)read_number(handle, WINHTTP_QUERY_STATUS_CODE);
    response->total_bytes = read_number(handle, WINHTTP_QUERY_CONTENT_LENGTH);
    read_header(handle, WINHTTP_QUERY_LOCATION, response->location, sizeof response->location);
    return read_body(request);
}

static bool explain(DWORD error, struct fault *fault)
{
    switch (error) {
    case ERROR_WINHTTP_NAME_NOT_RESOLVED: return fault_set(fault, "its name was not found");
    case ERROR_WINHTTP_CANNOT_CONNECT: return fault_set(fault, "it takes no connection");
    case ERROR_WINHTTP_CONNECTION_ERROR: return fault_set(fault, "the connection broke");
    case ERROR_WINHTTP_TIMEOUT: return fault_set(fault, "it timed out");
    case ERROR_WINHTTP_INVALID_SERVER_RESPONSE: return fault_set(fault, "its answer is not HTTP");
    case ERROR_WINHTTP_SECURE_FAILURE:
    case ERROR_WINHTTP_SECURE_CHANNEL_ERROR:
    case ERROR_WINHTTP_SECURE_INVALID_CA:
        return fault_set(fault, "its certificate or its encryption is not trusted");
    default: return fault_set(fault, "WinHTTP gave error %lu", error);
    }
}

bool os_http_get(const struct url *url, struct http_response *response,
                 struct http_receiver receiver, struct fault *fault)
{
    if (!winhttp.is_loaded && !load())
        return fault_set(fault, "downloads need winhttp.dll, which this Windows lacks");
    char name[URL_HOST_BYTES];
    url_copy_host_name(url, name);
    wchar_t *host = widen(name), *target = widen(url->target);
    DWORD flags = WINHTTP_FLAG_ESCAPE_DISABLE | WINHTTP_FLAG_ESCAPE_DISABLE_QUERY |
                  (url->is_secure ? WINHTTP_FLAG_SECURE : 0);
    HINTERNET session = session_for(url);
    HINTERNET connection = session ? winhttp.Connect(session, host, url_port(url), 0) : NULL;
    struct winhttp_request request = {.receiver = receiver};
    if (connection)
        request.handle = winhttp.OpenRequest(connection, L"GET", target, NULL, NULL, NULL, flags);
    bool is_whole = check(&request, request.handle != NULL) && attach_call(&request) &&
                    set_options(&request, url) && perform(&request, response);
    if (request.handle)
        winhttp.CloseHandle(request.handle);
    if (connection)
        winhttp.CloseHandle(connection);
    free(host);
    free(target);
    return is_whole || explain(request.error, fault);
}
