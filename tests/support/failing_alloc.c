/* Wraps malloc, calloc, realloc and free. The linker's --wrap option routes their calls here. */
#include "failing_alloc.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
void __real_free(void *memory);

static size_t countdown;
static bool armed, fired;
static long live;

void fail_allocation_after(size_t successes)
{
    countdown = successes;
    armed = true;
    fired = false;
}

bool allocation_failed(void)
{
    armed = false;
    return fired;
}

long allocations_live(void)
{
    return live;
}

static bool refuses(bool is_new)
{
    if (armed && countdown-- == 0) {
        armed = false;
        return fired = true;
    }
    live += is_new;
    return false;
}

void *__wrap_malloc(size_t size)
{
    return refuses(true) ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return refuses(true) ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size)
{
    return refuses(!old) ? NULL : __real_realloc(old, size);
}

void __wrap_free(void *memory)
{
    live -= memory != NULL;
    __real_free(memory);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
