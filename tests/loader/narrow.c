/* Built for 32 bits without the C library's headers or start-up files, which need a cross compiler.
 * As a program, it opens the library in $DRIVER as a loader would, and prints that driver's name.
 * With -DNAME, it is such a driver. */
#ifdef NAME
const char *clGetExtensionFunctionAddress(void) {
    return NAME;
}
#else
void *dlopen(const char *, int), *dlsym(void *, const char *), exit(int);
char *getenv(const char *);
int puts(const char *);

enum { RTLD_NOW = 2 };

__attribute__((force_align_arg_pointer)) void _start(void) {
    void *driver = dlopen(getenv("DRIVER"), RTLD_NOW);
    const char *(*name)(void) = driver ? dlsym(driver, "clGetExtensionFunctionAddress") : 0;
    if (name)
        puts(name());
    exit(0);
}
#endif
