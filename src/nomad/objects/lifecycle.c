/* Computes a group's size from the lifecycles of its tasks. Tasks that never run at the same time
 * share their resources. */
#include "nomad/objects/read.h"

void lifecycle_add_task(struct reader *r, struct lifecycle_sizes *phases,
                        const struct doc *lifecycle, struct nomad_size size)
{
    enum {
        POSTSTART,
        PRESTART,
        POSTSTOP
    };
    struct nomad_size *phase = &phases->main;
    int hook = field_choice(r, lifecycle, "Hook", "poststart prestart poststop", POSTSTART);
    if (hook == PRESTART)
        phase = field_bool(r, lifecycle, "Sidecar") ? &phases->sidecars : &phases->prestart;
    else if (hook == POSTSTOP)
        phase = &phases->poststop;
    phase->cpu += size.cpu;
    phase->memory += size.memory;
    if (phase->cpu > MAX_NOMAD_AMOUNT || phase->memory > MAX_NOMAD_AMOUNT)
        field_fail(r, lifecycle, "the tasks of a group take more than 2^40 MHz or MB");
}

static int64_t peak(int64_t prestart, int64_t sidecars, int64_t running, int64_t poststop)
{
    int64_t before_poststop = sidecars + (prestart > running ? prestart : running);
    return before_poststop > poststop ? before_poststop : poststop;
}

struct nomad_size lifecycle_peak(const struct lifecycle_sizes *p)
{
    return (struct nomad_size){
        peak(p->prestart.cpu, p->sidecars.cpu, p->main.cpu, p->poststop.cpu),
        peak(p->prestart.memory, p->sidecars.memory, p->main.memory, p->poststop.memory)};
}
