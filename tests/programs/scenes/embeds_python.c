/* Uses OpenCL, and only then loads the Python library that its argument names. It starts and ends the
 * interpreter twice, with calls from Python and from C in between. */
#include "../common.h"

#include <dlfcn.h>

static void *python;

static void (*function(const char *name))(void) {
    union {
        void *object;
        void (*function)(void);
    } found = {dlsym(python, name)};
    return found.function;
}

int main(int argc, char **argv) {
    set_up();
    python = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!python)
        return 2;
    for (int round = 0; round < 2; round++) {
        function("Py_Initialize")();
        CHECK(clFlush(queue));
        if (((int (*)(const char *))function("PyRun_SimpleString"))(
                round ? "import binding\n\nbinding.mark()" : "import binding\nbinding.mark()"))
            return 1;
        function("Py_Finalize")();
        CHECK(clFlush(queue));
    }
    dlclose(python);
    CHECK(clFlush(queue));
}
