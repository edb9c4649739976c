/* Draws charts as SVG, for a file of their own or inside a page. Series differ in colour, marker
 * and dash pattern. */
#ifndef BASE_OUTPUT_CHART_H
#define BASE_OUTPUT_CHART_H

#include "base/util/text.h"

struct series {
    const char *name;
    const double *values;       /* not negative */
    size_t count;               /* at least 1 */
    const double *lows, *highs; /* optional, for dots: a range around each */
    double step;                /* optional, for lines: the x distance between points, if not 1 */
};

struct chart {
    const char *title, *x_label, *y_label;
    const struct series *series;
    size_t series_count;
    double first_x;          /* for lines */
    const char *const *rows; /* for dots: the name of each value */
};

/* Draws a line chart, six inches square. */
void chart_lines(struct text *out, const struct chart *chart);
/* Draws a dot plot of seconds on a logarithmic axis, with a row for each value of the first series.
 * A value of 0 is left out. */
void chart_dots(struct text *out, const struct chart *chart);

#endif
