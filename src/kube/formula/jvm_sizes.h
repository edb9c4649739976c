/* The functions of formulas that work out memory as programs on the JVM do, such as Spark. */
#ifndef KUBE_FORMULA_JVM_SIZES_H
#define KUBE_FORMULA_JVM_SIZES_H

#include "kube/formula/functions.h"

/* `jvmBytes(size, unit)` is the bytes in a size such as "512m", or null if it is not one. A bare
 * number has the given unit. */
const struct doc *jvm_bytes(const struct call *call);
/* `times(number, factor)` multiplies by a decimal such as "0.4" in floating point, and rounds down.
 */
const struct doc *jvm_times(const struct call *call);

#endif
