#include "model/thread.h"

#include "base/memory.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void compare(struct thread *now, const struct thread *before, double seconds)
{
    double switches = now->voluntary_switches + now->forced_switches - before->voluntary_switches -
                      before->forced_switches;
    now->is_new = false;
    now->cpu_percent = fmin(100, 100 * (now->cpu_seconds - before->cpu_seconds) / seconds);
    now->switches_per_second = switches / seconds;
    if (now->state == 'D' && before->state == 'D' && switches == 0)
        now->blocked_seconds = before->blocked_seconds + seconds;
}

void thread_list_follow(struct thread_list *list, struct thread_list *before)
{
    if (before->read_at > 0 && before->pid == list->pid) {
        for (size_t i = 0; i < list->count; i++)
            list->items[i].is_new = true;
        for (size_t old = 0, i = 0; old < before->count; old++) {
            const struct thread *earlier = &before->items[old];
            while (i < list->count && list->items[i].id < earlier->id)
                i++;
            if (i < list->count && list->items[i].id == earlier->id &&
                list->items[i].start_ticks == earlier->start_ticks)
                compare(&list->items[i], earlier, list->read_at - before->read_at);
            else
                *ARRAY_APPEND(list->ended, list->ended_count) = *earlier;
        }
    }
    thread_list_finish(before);
}

bool thread_list_is_over(const struct thread_list *list)
{
    for (size_t i = 0; i < list->ended_count; i++) {
        if (list->ended[i].id == list->pid)
            return true;
    }
    return list->count == 1 && list->items[0].state == 'Z';
}

void thread_list_finish(struct thread_list *list)
{
    free(list->items);
    free(list->ended);
    *list = (struct thread_list){0};
}

const char *thread_role(const struct thread *thread, long pid)
{
    static const struct {
        const char *part, *role;
    } roles[] = {
        {"nccl", "NCCL"},          {"cuda", "CUDA"},     {"data_", "loader"},
        {"loader", "loader"},      {"dali", "loader"},   {"prefetch", "loader"},
        {"autograd", "autograd"},  {"gloo", "Gloo"},     {"tcpstore", "rendezvous"},
        {"jemalloc", "allocator"}, {"zmq", "messaging"}, {"grpc", "messaging"},
        {"tokio", "messaging"},    {"omp_", "compute"},  {"tf_compute", "compute"},
        {"eigen", "compute"},
    };
    if (thread->id == pid)
        return "main";
    for (size_t i = 0; i < COUNT_OF(roles); i++) {
        if (strcasestr(thread->name.text, roles[i].part) != NULL)
            return roles[i].role;
    }
    return NULL;
}

enum thread_wait thread_wait_of(const struct thread *thread)
{
    static const struct {
        const char *prefix;
        enum thread_wait wait;
    } waits[] = {
        {"futex", WAIT_LOCK},
        {"__futex", WAIT_LOCK},
        {"hrtimer", WAIT_TIMER},
        {"do_nanosleep", WAIT_TIMER},
        {"ep_poll", WAIT_EVENTS},
        {"do_epoll", WAIT_EVENTS},
        {"do_poll", WAIT_EVENTS},
        {"do_sys_poll", WAIT_EVENTS},
        {"do_select", WAIT_EVENTS},
        {"core_sys_select", WAIT_EVENTS},
        {"poll_schedule", WAIT_EVENTS},
        {"pipe_", WAIT_PIPE},
        {"anon_pipe", WAIT_PIPE},
        {"unix_stream", WAIT_PIPE},
        {"do_wait", WAIT_CHILD},
        {"kernel_clone", WAIT_CHILD},
        {"rpc_", WAIT_NETWORK},
        {"nfs", WAIT_NETWORK},
        {"ptlrpc", WAIT_NETWORK},
        {"cl_sync_io", WAIT_NETWORK},
        {"ceph_", WAIT_NETWORK},
        {"sk_wait", WAIT_NETWORK},
        {"tcp_", WAIT_NETWORK},
        {"request_wait_answer", WAIT_NETWORK},
        {"wait_for_response", WAIT_NETWORK},
        {"folio_wait", WAIT_DISK},
        {"wait_on_page", WAIT_DISK},
        {"io_schedule", WAIT_DISK},
        {"blk_", WAIT_DISK},
        {"submit_bio", WAIT_DISK},
        {"__iomap_dio", WAIT_DISK},
        {"jbd2", WAIT_DISK},
        {"rq_qos", WAIT_DISK},
        {"balance_dirty", WAIT_DISK},
        {"__wait_on_buffer", WAIT_DISK},
        {"os_", WAIT_DRIVER},
        {"nv_", WAIT_DRIVER},
        {"_nv", WAIT_DRIVER},
        {"nvidia", WAIT_DRIVER},
        {"uvm_", WAIT_DRIVER},
    };
    if (thread->state != 'S' && thread->state != 'D')
        return WAIT_NONE;
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        if (text_starts_with(thread->wait_channel.text, waits[i].prefix))
            return waits[i].wait;
    }
    return WAIT_UNKNOWN;
}

const char *thread_wait_name(enum thread_wait wait)
{
    static const char *const names[] = {
        [WAIT_LOCK] = "lock",       [WAIT_TIMER] = "timer",       [WAIT_EVENTS] = "poll",
        [WAIT_PIPE] = "pipe",       [WAIT_CHILD] = "child",       [WAIT_DISK] = "disk",
        [WAIT_NETWORK] = "network", [WAIT_DRIVER] = "GPU driver",
    };
    return names[wait];
}

const char *thread_state_name(char state)
{
    switch (state) {
    case 'R':
        return "running";
    case 'D':
        return "blocked";
    case 'T':
    case 't':
        return "stopped";
    case 'Z':
    case 'X':
        return "ended";
    default:
        return "sleeping";
    }
}
