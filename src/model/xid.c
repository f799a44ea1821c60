#include "model/xid.h"

#include "base/memory.h"

struct xid xid_describe(int number)
{
    static const struct xid known[] = {
        {13, XID_APPLICATION, "a kernel raised an exception"},
        {31, XID_APPLICATION, "a kernel touched memory that is not its own"},
        {43, XID_APPLICATION, "a program was stopped after a fault"},
        {45, XID_INFORMATION, "work was cleared away after a program ended"},
        {48, XID_HARDWARE, "an uncorrectable memory error"},
        {62, XID_HARDWARE, "a controller inside the GPU halted"},
        {63, XID_INFORMATION, "a faulty part of the memory is being retired"},
        {64, XID_HARDWARE, "a faulty part of the memory could not be retired"},
        {74, XID_HARDWARE, "an NVLink error"},
        {79, XID_HARDWARE, "the GPU fell off the bus"},
        {92, XID_INFORMATION, "many corrected memory errors"},
        {95, XID_HARDWARE, "a memory error that could not be contained"},
        {119, XID_HARDWARE, "the GPU's firmware did not answer"},
        {120, XID_HARDWARE, "the GPU's firmware failed"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (known[i].number == number)
            return known[i];
    }
    return (struct xid){number, XID_UNKNOWN, "see NVIDIA's Xid catalogue"};
}
