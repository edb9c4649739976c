/* Parses a file with yajl and no callbacks. The load benchmark compares stowplan with this. */
#include <stdio.h>
#include <yajl/yajl_parse.h>

int main(int argc, char **argv)
{
    static unsigned char chunk[1 << 16];
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file) {
        (void)fputs("usage: bare_yajl FILE\n", stderr);
        return 2;
    }
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    yajl_status status = yajl_status_ok;
    for (size_t length; status == yajl_status_ok && (length = fread(chunk, 1, sizeof chunk, file));)
        status = yajl_parse(parser, chunk, length);
    if (status == yajl_status_ok)
        status = yajl_complete_parse(parser);
    yajl_free(parser);
    return fclose(file) != 0 || status != yajl_status_ok;
}
