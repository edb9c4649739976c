/* Implements must.h. */
#include "base/util/must.h"

#include <stdio.h>

void out_of_memory(void)
{
    (void)fputs("stowplan: out of memory\n", stderr);
    _Exit(2);
}
