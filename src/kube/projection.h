/* The parts of a dumped object that the readers look at. The rest is skipped as it is parsed. */
#ifndef KUBE_PROJECTION_H
#define KUBE_PROJECTION_H

#include "doc/doc.h"

extern const struct doc_filter kube_projection;
/* Every annotation of an object that a reader looks at. */
extern const struct doc_filter kube_annotations[];

#endif
