/* An OpenCL 1.2 ICD on top of Wine's opencl.dll, whose handles are the host's and so have
 * dispatch tables that Windows code cannot call. */
#ifndef QUIRK_WINE_H
#define QUIRK_WINE_H

#include "../quirk.h"

/* wine.c: Wine's functions, which take the host's handles. */
extern cl_icd_dispatch wine;
void *to_host(const void *handle);

/* callbacks.c: Wine passes no callback on to the host. */
void add_callbacks(cl_icd_dispatch *table);
bool has_destructor(cl_mem mem);

#endif
