#include "base/word_list.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

void word_list_add(struct word_list *list, const char *word)
{
    *ARRAY_APPEND(list->items, list->count) = memory_copy_text(word);
}

void word_list_split(struct word_list *list, const char *text, const char *separators)
{
    char *copy = memory_copy_text(text);
    for (char *rest = copy; rest != NULL;) {
        const char *word = strsep(&rest, separators);
        if (*word != '\0')
            word_list_add(list, word);
    }
    free(copy);
}

bool word_list_has(const struct word_list *list, const char *word)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i], word) == 0)
            return true;
    }
    return false;
}

void word_list_finish(struct word_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct word_list){0};
}
