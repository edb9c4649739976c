/* Chooses among the copies of kernels.c that are compiled for different instruction sets. */
#include "sched/engine/kernels.h"

#include <string.h>

extern const struct kernels kernels_portable, kernels_avx2, kernels_avx512;

const struct kernels *kernels_available(size_t index)
{
    const struct kernels *paths[3];
    size_t count = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        paths[count++] = &kernels_avx512;
    if (__builtin_cpu_supports("avx2"))
        paths[count++] = &kernels_avx2;
#endif
    paths[count++] = &kernels_portable;
    return index < count ? paths[index] : NULL;
}

const struct kernels *kernels_choose(const char *name)
{
    const struct kernels *path;
    for (size_t i = 0; (path = kernels_available(i)); i++)
        if (!name || strcmp(name, path->name) == 0)
            break;
    return path;
}
