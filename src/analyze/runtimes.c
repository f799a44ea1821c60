#include "analyze/runtimes.h"

#include "base/text.h"
#include "base/units.h"

#include <string.h>

/* The entries of a variable, as numbers of the runtime. ROCm also takes the start of a UUID. */
static void add_numbers(struct word_list *numbers, const struct snapshot *snapshot,
                        const char *list)
{
    struct word_list words = {0};
    word_list_split(&words, list, ", ");
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        for (const struct gpu *gpu = snapshot->gpus; gpu < snapshot->gpus + snapshot->gpu_count;
             gpu++) {
            if (gpu_vendor(gpu) == VENDOR_AMD && text_starts_with(word, "GPU-") &&
                strncasecmp(value_text_or(&gpu->values[GPU_UUID], ""), word, strlen(word)) == 0)
                word = value_text_or(&gpu->values[GPU_RUNTIME_ID], word);
        }
        word_list_add(numbers, word);
    }
    word_list_finish(&words);
}

/* HIP's numbers count among the GPUs that ROCR_VISIBLE_DEVICES has left. */
static void renumber(struct word_list *numbers, const struct word_list *left)
{
    struct word_list meant = {0};
    for (size_t i = 0; i < numbers->count; i++) {
        long position;
        if (units_parse_count(numbers->items[i], GPU_LIMIT, &position) &&
            (size_t)position < left->count)
            word_list_add(&meant, left->items[position]);
    }
    word_list_finish(numbers);
    *numbers = meant;
}

/* A GPU in partitions has several numbers, and is given only whole. */
static bool has_all(const struct word_list *numbers, const struct gpu *gpu)
{
    struct word_list own = {0};
    word_list_split(&own, value_text_or(&gpu->values[GPU_RUNTIME_ID], ""), ",");
    bool found = true;
    for (size_t i = 0; i < own.count; i++)
        found = found && word_list_has(numbers, own.items[i]);
    word_list_finish(&own);
    return found;
}

bool runtimes_allow(const struct snapshot *snapshot, const struct cuda_environment *environment,
                    const struct gpu *gpu, const char **variable)
{
    bool is_amd = gpu_vendor(gpu) == VENDOR_AMD,
         has_hip = environment->hip != NULL && *environment->hip != '\0';
    const char *outer = is_amd ? environment->rocr : environment->level_zero;
    const char *inner = !is_amd ? NULL : has_hip ? environment->hip : environment->visible;
    if (!is_amd && outer != NULL && *outer == '\0')
        outer = NULL;
    /* Slurm sets them all alike, and means the same GPUs. */
    if (inner != NULL && outer != NULL && strcmp(inner, outer) == 0)
        inner = NULL;
    struct word_list left = {0}, chosen = {0};
    add_numbers(&left, snapshot, outer != NULL ? outer : "");
    add_numbers(&chosen, snapshot, inner != NULL ? inner : "");
    if (outer != NULL)
        renumber(&chosen, &left);
    *variable = NULL;
    if (outer != NULL && !has_all(&left, gpu))
        *variable = is_amd ? "ROCR_VISIBLE_DEVICES" : "ZE_AFFINITY_MASK";
    else if (inner != NULL && !has_all(&chosen, gpu))
        *variable = has_hip ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
    word_list_finish(&left);
    word_list_finish(&chosen);
    return *variable == NULL && (outer != NULL || inner != NULL || environment->slurm_job == NULL);
}

struct assignments runtimes_assignments(enum vendor vendor, const char *ids)
{
    /* The other three would count among the GPUs that the first leaves, and could hide them all. */
    if (vendor == VENDOR_AMD)
        return (struct assignments){{{"ROCR_VISIBLE_DEVICES", ids},
                                     {"HIP_VISIBLE_DEVICES"},
                                     {"CUDA_VISIBLE_DEVICES"},
                                     {"GPU_DEVICE_ORDINAL"}},
                                    4,
                                    "ROCR_VISIBLE_DEVICES"};
    if (vendor == VENDOR_INTEL)
        return (struct assignments){{{"ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1"},
                                     {"ZE_AFFINITY_MASK", ids},
                                     {"CUDA_VISIBLE_DEVICES", ""}},
                                    3,
                                    "ZE_AFFINITY_MASK"};
    return (struct assignments){
        {{"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}, {"CUDA_VISIBLE_DEVICES", ids}},
        2,
        "CUDA_VISIBLE_DEVICES"};
}
