/* Charts as SVG, which can stand in a file or in a page. Series differ in colour, mark and dash. */
#ifndef BASE_OUTPUT_CHART_H
#define BASE_OUTPUT_CHART_H

#include "base/util/text.h"

struct series {
    const char *name;
    const double *values;       /* not negative */
    size_t count;               /* at least 1 */
    const double *lows, *highs; /* optional, for dots: a range around each */
    double step;                /* optional, for lines: between points, in place of 1 */
};

struct chart {
    const char *title, *x_label, *y_label;
    const struct series *series;
    size_t series_count;
    double first_x;          /* for lines */
    const char *const *rows; /* for dots: the name of each value */
};

/* Six inches square. */
void chart_lines(struct text *out, const struct chart *chart);
/* Seconds on a logarithmic axis, a row for each value of the first series. A 0 is left out. */
void chart_dots(struct text *out, const struct chart *chart);

#endif
