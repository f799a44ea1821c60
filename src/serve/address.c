#include "serve/address.h"

#include "base/units.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    BACKLOG = 1024
};

bool address_parse(const char *text, struct address *address, struct error *error)
{
    const char *colon = strrchr(text, ':');
    struct label host = colon == NULL ? (struct label){"localhost"}
                                      : label_printf("%.*s", (int)(colon - text), text);
    size_t length = strlen(host.text);
    long port = 0;
    bool is_valid = units_parse_count(colon != NULL ? colon + 1 : text, UINT16_MAX, &port);
    *address = (struct address){.four = {AF_INET, htons((uint16_t)port)}};
    if (length > 2 && host.text[0] == '[' && host.text[length - 1] == ']') {
        host.text[length - 1] = '\0';
        address->six = (struct sockaddr_in6){AF_INET6, htons((uint16_t)port)};
        is_valid = is_valid && inet_pton(AF_INET6, host.text + 1, &address->six.sin6_addr) == 1;
    } else if (strcmp(host.text, "localhost") == 0) {
        address->four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    } else if (length > 0) {
        is_valid = is_valid && inet_pton(AF_INET, host.text, &address->four.sin_addr) == 1;
    }
    return is_valid ||
           FAIL(error,
                "--listen takes an address in numbers and a port, such as 127.0.0.1:9949,\n"
                "0.0.0.0:9949 or [::]:9949, not '%s'",
                text);
}

bool address_is_loopback(const struct address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->six.sin6_addr);
    return ntohl(address->four.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

struct address_text address_format(const struct address *address)
{
    bool is_six = address->any.sa_family == AF_INET6;
    char host[INET6_ADDRSTRLEN] = "";
    inet_ntop(address->any.sa_family,
              is_six ? (const void *)&address->six.sin6_addr : &address->four.sin_addr, host,
              sizeof host);
    struct address_text formatted;
    snprintf(formatted.text, sizeof formatted.text, is_six ? "[%s]:%u" : "%s:%u", host,
             ntohs(is_six ? address->six.sin6_port : address->four.sin_port));
    return formatted;
}

int address_listen(struct address *address, struct error *error)
{
    socklen_t size = sizeof *address;
    int listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener >= 0 &&
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(listener, &address->any, size) == 0 && listen(listener, BACKLOG) == 0 &&
        getsockname(listener, &address->any, &size) == 0)
        return listener;
    error_format(error, "cannot listen on %s: %s\n%s", address_format(address).text,
                 strerror(errno),
                 errno == EADDRINUSE ? "If that is another gpuwhy, use it. Otherwise see --listen."
                                     : "Choose another address or port with --listen.");
    if (listener >= 0)
        close(listener);
    return -1;
}
