#include "model/request.h"

#include <stdlib.h>

const char *request_id(const struct request *request)
{
    return value_text_or(&request->terms.values[RESERVATION_ID], "");
}

bool request_shares(const struct request *request)
{
    return value_is(&request->terms.values[RESERVATION_SHARED], true);
}

double request_memory_bytes(const struct request *request)
{
    return value_or(&request->terms.values[RESERVATION_MEMORY], 0);
}

bool request_competes(const struct request *one, const struct request *other)
{
    for (size_t i = 0; i < one->eligible.count; i++) {
        if (word_list_has(&other->eligible, one->eligible.items[i]))
            return true;
    }
    return false;
}

void request_describe(const struct request *request, struct device device,
                      struct reservation *empty)
{
    struct value *values = empty->values;
    row_overlay(values, request->terms.values, RESERVATION_FIELD_COUNT);
    value_set_text(&values[RESERVATION_UUID], device_uuid(device));
    value_set(&values[RESERVATION_GPU_INDEX], gpu_index(device.gpu));
    if (device.instance != NULL)
        value_copy(&values[RESERVATION_MIG_INDEX], &device.instance->values[GPU_INDEX]);
}

void request_finish(struct request *request)
{
    row_finish(request->terms.values, RESERVATION_FIELD_COUNT);
    word_list_finish(&request->eligible);
    word_list_finish(&request->within);
}

void request_list_finish(struct request_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        request_finish(&list->items[i]);
    free(list->items);
    *list = (struct request_list){0};
}
