#include "sources/symbols/stores/url.h"

#include "decode/support/bytes.h"
#include "decode/support/text.h"

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define UNRESERVED LETTERS DIGITS "-._~"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
/* What a path or a query that is already encoded may hold besides. */
#define RESERVED "/?:@!$&'()*+,;=%[]"

bool url_has_scheme(const char *text)
{
    size_t length = strspn(text, LETTERS DIGITS "+-.");
    return length > 1 && text_starts_with(text + length, "://"); /* one letter is a drive */
}

static bool copy_part(char *out, size_t size, const char *text, size_t length)
{
    if (length >= size)
        return false;
    memcpy(out, text, length);
    out[length] = '\0';
    return true;
}

static void put_encoded(struct bytes *out, const char *text, size_t length, const char *kept)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr(UNRESERVED, text[i]) || strchr(kept, text[i]))
            bytes_printf(out, "%c", text[i]);
        else
            bytes_printf(out, "%%%02X", (uint8_t)text[i]);
    }
}

/* Frees the bytes. */
static bool set_target(struct url *url, struct bytes *target)
{
    bool fits = copy_part(url->target, sizeof url->target, (char *)target->items, target->count);
    ARRAY_FREE(target);
    return fits;
}

/* The new one is the first `kept_bytes` of the old, and then `text` without its fragment. */
static bool replace_target(struct url *url, size_t kept_bytes, const char *text)
{
    struct bytes target = {0};
    bytes_printf(&target, "%.*s%s", (int)kept_bytes, url->target,
                 kept_bytes == 0 && text[0] != '/' ? "/" : "");
    put_encoded(&target, text, strcspn(text, "#"), RESERVED);
    return set_target(url, &target);
}

static bool decode_secret(char out[URL_SECRET_BYTES], const char *text, size_t length)
{
    if (!copy_part(out, URL_SECRET_BYTES, text, length))
        return false;
    for (const char *at = out; *at; at++) {
        bool is_escape = at[0] == '%' && strspn(at + 1, HEX_DIGITS) >= 2;
        *out++ = is_escape ? (char)strtoul((char[]){at[1], at[2], '\0'}, NULL, 16) : at[0];
        at += is_escape ? 2 : 0;
    }
    *out = '\0';
    return true;
}

/* Of a host, without the port. */
static size_t name_length(const char *host)
{
    if (host[0] != '[')
        return strspn(host, UNRESERVED);
    size_t length = 1 + strspn(host + 1, HEX_DIGITS ":.");
    return host[length] == ']' ? length + 1 : 0;
}

static bool is_valid_host(const char *host)
{
    const char *port = host + name_length(host);
    if (port == host || !port[0])
        return port != host;
    unsigned long number = strtoul(port + 1, NULL, 10);
    return port[0] == ':' && !port[1 + strspn(port + 1, DIGITS)] && number >= 1 &&
           number <= UINT16_MAX;
}

/* What follows the two slashes. */
static bool parse_rest(struct url *url, const char *text)
{
    const char *end = text + strcspn(text, "/?#"), *host = end;
    while (host > text && host[-1] != '@')
        host--;
    size_t secret_bytes = host > text ? (size_t)(host - text) - 1 : 0;
    size_t user_bytes = MIN(strcspn(text, ":"), secret_bytes);
    size_t password_at = MIN(user_bytes + 1, secret_bytes);
    return decode_secret(url->user, text, user_bytes) &&
           decode_secret(url->password, text + password_at, secret_bytes - password_at) &&
           copy_part(url->host, sizeof url->host, host, (size_t)(end - host)) &&
           is_valid_host(url->host) && replace_target(url, 0, end);
}

bool url_parse(struct url *url, const char *text)
{
    char scheme[sizeof "https"];
    if (!url_has_scheme(text) || !copy_part(scheme, sizeof scheme, text, strcspn(text, ":")))
        return false;
    url->is_secure = text_equal_ignoring_case(scheme, "https");
    return (url->is_secure || text_equal_ignoring_case(scheme, "http")) &&
           parse_rest(url, text + strlen(scheme) + strlen("://"));
}

bool url_descend(struct url *url, const char *path)
{
    struct bytes target = {0};
    size_t query_at = strcspn(url->target, "?"), length = query_at;
    while (length > 0 && url->target[length - 1] == '/')
        length--;
    bytes_printf(&target, "%.*s/", (int)length, url->target);
    put_encoded(&target, path, strlen(path), "/");
    bytes_printf(&target, "%s", url->target + query_at);
    return set_target(url, &target);
}

static bool follow_to_host(struct url *url, const char *location)
{
    struct url next = {.is_secure = url->is_secure};
    if (location[0] == '/' ? !parse_rest(&next, location + 2) : !url_parse(&next, location))
        return false;
    if (!url_has_credentials(&next) && text_equal_ignoring_case(next.host, url->host)) {
        memcpy(next.user, url->user, sizeof next.user);
        memcpy(next.password, url->password, sizeof next.password);
    }
    *url = next;
    return true;
}

bool url_follow(struct url *url, const char *location)
{
    bool has_scheme = location[strcspn(location, ":/?#")] == ':';
    if (has_scheme || text_starts_with(location, "//"))
        return follow_to_host(url, location);
    size_t kept_bytes = location[0] == '/' ? 0 : strcspn(url->target, "?");
    while (location[0] != '?' && kept_bytes > 0 && url->target[kept_bytes - 1] != '/')
        kept_bytes--;
    return location[0] && replace_target(url, kept_bytes, location);
}

void url_copy_host_name(const struct url *url, char out[URL_HOST_BYTES])
{
    copy_part(out, URL_HOST_BYTES, url->host, name_length(url->host));
}

uint16_t url_port(const struct url *url)
{
    const char *colon = url->host + name_length(url->host);
    return (uint16_t)(*colon ? strtoul(colon + 1, NULL, 10) : url->is_secure ? 443 : 80);
}

bool url_is_loopback(const struct url *url)
{
    char name[URL_HOST_BYTES];
    url_copy_host_name(url, name);
    const char *dot = strrchr(name, '.');
    return text_equal_ignoring_case(dot ? dot + 1 : name, "localhost") ||
           strcmp(name, "[::1]") == 0 ||
           (text_starts_with(name, "127.") && !name[strspn(name, DIGITS ".")]);
}
