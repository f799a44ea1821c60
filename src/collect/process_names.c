#include "collect/process_names.h"

#include "base/memory.h"
#include "base/units.h"
#include "collect/procfs.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PASSWD_SPACE = 16384
};

static void look_up_user(long uid, struct value *name)
{
    char space[PASSWD_SPACE];
    struct passwd entry, *found = NULL;
    getpwuid_r((uid_t)uid, &entry, space, sizeof space, &found);
    if (found != NULL)
        value_set_text(name, found->pw_name);
    else
        value_set_missing(name, VALUE_NOT_APPLICABLE);
}

void process_names_init(struct process_names *names)
{
    *names = (struct process_names){.user_lookups.function = look_up_user,
                                    .command_lookups.function = procfs_read_command};
    /* The first lookup loads the name service, and our own name is the likeliest to be needed. */
    ARRAY_APPEND(names->users, names->user_count)->key = getuid();
    lookups_run(&names->user_lookups, names->users, 1);
}

static long uid_of(const struct process *process)
{
    return (long)process->values[PROCESS_UID].number;
}

static struct lookup *find_user(const struct process_names *names, long uid)
{
    for (size_t i = 0; i < names->user_count; i++) {
        if (names->users[i].key == uid)
            return &names->users[i];
    }
    return NULL;
}

static void forget_timed_out_users(struct process_names *names)
{
    for (size_t i = names->user_count; i-- > 0;) {
        if (names->users[i].result.status == VALUE_TIMED_OUT)
            names->users[i] = names->users[--names->user_count];
    }
}

static void fill_users(struct process_names *names, struct process *const *processes, size_t count)
{
    forget_timed_out_users(names);
    size_t known = names->user_count;
    for (size_t i = 0; i < count; i++) {
        if (find_user(names, uid_of(processes[i])) == NULL)
            ARRAY_APPEND(names->users, names->user_count)->key = uid_of(processes[i]);
    }
    lookups_run(&names->user_lookups, &names->users[known], names->user_count - known);
    for (size_t i = 0; i < count; i++) {
        const struct lookup *user = find_user(names, uid_of(processes[i]));
        struct value *name = &processes[i]->values[PROCESS_USER];
        if (value_known(&user->result))
            value_copy(name, &user->result);
        else
            value_set_text(name, label_printf("%ld", user->key).text);
    }
}

static void fill_commands(struct process_names *names, struct process *const *processes,
                          size_t count)
{
    struct lookup *commands = memory_new(count, sizeof *commands);
    for (size_t i = 0; i < count; i++)
        commands[i].key = process_pid(processes[i]);
    lookups_run(&names->command_lookups, commands, count);
    for (size_t i = 0; i < count; i++) {
        struct value *command = &processes[i]->values[PROCESS_COMMAND];
        if (value_known(&commands[i].result) || !value_known(command))
            value_copy(command, &commands[i].result);
        value_set_missing(&commands[i].result, VALUE_NOT_ASKED);
    }
    free(commands);
}

void process_names_fill(struct process_names *names, const struct field_set *wanted,
                        struct process *const *processes, size_t count)
{
    if (count > 0 && wanted->process[PROCESS_USER])
        fill_users(names, processes, count);
    if (count > 0 && wanted->process[PROCESS_COMMAND])
        fill_commands(names, processes, count);
}
