/* See every_platform.c. */
#define LINKED
#include "every_platform.c"
