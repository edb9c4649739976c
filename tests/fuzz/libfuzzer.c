/* Gives libFuzzer its entry point, which runs the target that STOWPLAN_FUZZ names. tools/fuzz.sh
 * builds and runs this program. */
#include "targets.h"

#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static const struct fuzz_target *target;
    target = target ? target : fuzz_target_named(getenv("STOWPLAN_FUZZ"));
    fuzz_run(target, bytes, length);
    return 0;
}
