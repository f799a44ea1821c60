/* What the build machine's static libraries call, and glibc 2.17 lacks. Only the portable build has
 * this file. */
#undef _FILE_OFFSET_BITS
#include <fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/types.h>
#include <unistd.h>

int old_fcntl(int descriptor, int command, ...) __asm__("fcntl");

/* On a 64-bit machine the two are one. */
int fcntl64(int descriptor, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    return old_fcntl(descriptor, command, argument);
}

/* A kernel of that age has no getrandom(2). */
void arc4random_buf(void *bytes, size_t length)
{
    int source = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    if (source < 0 || read(source, bytes, length) != (ssize_t)length)
        abort();
    close(source);
}

uint32_t arc4random(void)
{
    uint32_t number;
    arc4random_buf(&number, sizeof number);
    return number;
}
