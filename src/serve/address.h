/* Where the server listens. */
#pragma once

#include "base/error.h"

#include <netinet/in.h>

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    };
};

/* "9949" and "localhost:9949" are on loopback, ":9949" is on every IPv4 address, and any other is
 * given in numbers: "10.0.0.5:9949", "[::]:9949". */
bool address_parse(const char *text, struct address *address, struct error *error);
bool address_is_loopback(const struct address *address);

struct address_text {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

struct address_text address_format(const struct address *address);

/* Returns a listening socket, or -1. A port of 0 is replaced by the one that was given out. */
int address_listen(struct address *address, struct error *error);
