/* What NVIDIA's Xid error numbers mean. */
#pragma once

enum xid_kind {
    XID_INFORMATION,
    XID_APPLICATION,
    XID_UNKNOWN,
    XID_HARDWARE
};

struct xid {
    int number;
    enum xid_kind kind;
    const char *meaning;
};

struct xid xid_describe(int number);
