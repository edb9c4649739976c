/* Chooses among the copies of kernels.c that are compiled for different instruction sets. */
#include "sched/engine/kernels.h"

#include <string.h>

extern const struct kernels kernels_portable, kernels_avx2, kernels_avx512;

const struct kernels *kernels_available(size_t index)
{
    const struct kernels *supported[3];
    size_t count = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        supported[count++] = &kernels_avx512;
    if (__builtin_cpu_supports("avx2"))
        supported[count++] = &kernels_avx2;
#endif
    supported[count++] = &kernels_portable;
    return index < count ? supported[index] : NULL;
}

const struct kernels *kernels_choose(const char *name)
{
    const struct kernels *kernels;
    for (size_t i = 0; (kernels = kernels_available(i)); i++)
        if (!name || strcmp(name, kernels->name) == 0)
            break;
    return kernels;
}
