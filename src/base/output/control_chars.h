/* Finds the characters that must not reach a terminal or a page as they are: those that control a
 * display, those that reorder text, and unpaired surrogates. */
#ifndef BASE_OUTPUT_CONTROL_CHARS_H
#define BASE_OUTPUT_CONTROL_CHARS_H

#include <stddef.h>

/* If `text` begins with such a character, sets `*code` to it and returns its length in bytes.
 * Otherwise returns 0. */
static inline size_t control_length(const char *text, size_t length, unsigned *code)
{
    const unsigned char *b = (const unsigned char *)text;
    *code = b[0];
    if (b[0] < 0x20 || b[0] == 0x7f)
        return 1;
    if (b[0] == 0xc2 && length > 1 && (*code = b[1]) >= 0x80 && *code < 0xa0)
        return 2;
    if ((b[0] != 0xe2 && b[0] != 0xed) || length < 3)
        return 0;
    *code = (b[0] & 0xfU) << 12 | (b[1] & 0x3fU) << 6 | (b[2] & 0x3fU);
    bool reorders = (*code >= 0x2028 && *code <= 0x202e) || (*code >= 0x2066 && *code <= 0x2069);
    return reorders || *code >= 0xd800 ? 3 : 0;
}

#endif
