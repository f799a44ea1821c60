#include "analyze/rules/rules.h"

/* More than a progress bar and a heartbeat write. */
#define QUIET_BYTES_PER_SECOND (64 * KIB)
#define WORKING_PERCENT 10.0

static bool spins(const struct gpu_evidence *gpu)
{
    return gpu->spinning.seconds >= BRIEF_SECONDS && !gpu->faults.persists;
}

static bool does_io(const struct gpu_evidence *gpu, const struct process_evidence *member)
{
    for (size_t i = 0; i < gpu->process_count && member != NULL; i++) {
        if (evidence_same_job(member, &gpu->processes[i]) &&
            gpu->processes[i].io_per_second > QUIET_BYTES_PER_SECOND)
            return true;
    }
    return false;
}

struct job {
    int spinning_count, other_count;
    const struct gpu_evidence *first_spinning, *other;
    bool makes_progress;
};

/* Ranks spin at a barrier while one of them saves a checkpoint or evaluates, which is no hang. */
static struct job job_around(const struct evidence *evidence, const struct gpu_evidence *gpu,
                             const struct process_evidence *process)
{
    struct job job = {0};
    for (const struct gpu_evidence *rank = evidence->gpus;
         rank < evidence->gpus + evidence->gpu_count; rank++) {
        if (rank != gpu && !rules_share_job(evidence, gpu, rank))
            continue;
        job.makes_progress |=
            does_io(rank, process) || (rank->spinning.samples == 0 && rank->is_held &&
                                       mean_of(rank->recent[GAUGE_LOAD]) >= WORKING_PERCENT &&
                                       !(rank->stint.pending_seconds >= BRIEF_SECONDS));
        if (spins(rank) && job.spinning_count++ == 0)
            job.first_spinning = rank;
        if (rank->spinning.samples == 0 && job.other_count++ == 0)
            job.other = rank;
    }
    return job;
}

void rule_suspected_hang(const struct evidence *evidence, const struct gpu_evidence *gpu,
                         struct findings *findings)
{
    if (!spins(gpu))
        return;
    const struct process_evidence *process =
        evidence_process(gpu, evidence_stint(evidence, gpu)->pid);
    struct job job = job_around(evidence, gpu, process);
    if (job.makes_progress || job.first_spinning != gpu)
        return;
    bool is_proven = gpu->spinning.seconds >= PROVEN_HANG_SECONDS && gpu->spins_without_traffic;
    struct finding *finding =
        finding_add(findings, is_proven ? SEVERITY_WARNING : SEVERITY_INFO, gpu, process);
    finding_say(finding, "For %s it showed 100%% utilisation at only %.0f W",
                finding_span(evidence, gpu->spinning.seconds).text, mean_of(gpu->spinning_watts));
    if (gpu->power_limit_watts > 0)
        finding_say(finding, " of %.0f W", gpu->power_limit_watts);
    bool saw_io = process != NULL && !isnan(process->io_per_second);
    finding_say(finding, "%s%s: a kernel is spinning.",
                gpu->spins_without_traffic ? ", with no memory traffic" : "",
                saw_io ? " and no I/O" : "");
    if (job.spinning_count > 1)
        finding_say(finding, " %d GPUs of the job do that.", job.spinning_count);
    if (job.other_count == 1) {
        const struct process_evidence *rank = evidence_process(job.other, job.other->stint.pid);
        finding_say(finding, " GPU %d%s differs: it is idle, so the rest may be waiting for it.",
                    job.other->index,
                    rank != NULL ? label_printf(", pid %ld,", process_pid(&rank->facts)).text : "");
        finding_cite(finding, "differing_gpu", job.other->index);
    }
    finding_advise(finding,
                   "%sA collective that one rank never joined looks like this. See where each is "
                   "with `py-spy dump --pid PID`, and rerun with NCCL_DEBUG=INFO.",
                   gpu->spinning.seconds < PROVEN_HANG_SECONDS ? "Watch for a minute to be sure. "
                                                               : "");
    finding_cite(finding, "seconds", gpu->spinning.seconds);
    finding_cite(finding, "power_watts", mean_of(gpu->spinning_watts));
    finding_cite(finding, "power_limit_watts",
                 gpu->power_limit_watts > 0 ? gpu->power_limit_watts : NAN);
    finding_cite(finding, "spinning_gpu_count", job.spinning_count);
}
