/* The address of a symbol server, or of a file on it. */
#pragma once

#include "decode/support/basics.h"

enum { URL_LIMIT_BYTES = 8192, URL_HOST_BYTES = 272, URL_SECRET_BYTES = 2048 };

struct url {
    bool is_secure;
    char host[URL_HOST_BYTES];    /* with its port, if it has one; all that a message may show */
    char target[URL_LIMIT_BYTES]; /* the path and the query, encoded; it starts with a slash */
    char user[URL_SECRET_BYTES], password[URL_SECRET_BYTES]; /* decoded */
};

/* Whether a text starts with any scheme and "://". */
bool url_has_scheme(const char *text);
/* Takes only http and https. */
bool url_parse(struct url *url, const char *text);
/* Adds to the path, encoding all but its slashes. */
bool url_descend(struct url *url, const char *path);
/* Follows a redirection. The credentials stay only with the server that they were meant for. */
bool url_follow(struct url *url, const char *location);

/* Without the port. */
void url_copy_host_name(const struct url *url, char out[URL_HOST_BYTES]);
uint16_t url_port(const struct url *url);
bool url_is_loopback(const struct url *url);

static inline bool url_has_credentials(const struct url *url)
{
    return url->user[0] || url->password[0];
}
