/* What the OpenCL program and its CUDA twin share: the data, the timing and the check of results.
 *
 * Usage: PROGRAM saxpy|blur|gemm|reduce SIDE SECONDS
 *
 * Every kernel takes (a, b, out, n), where the buffers hold n by n floats. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { TILE = 16, GROUP = TILE * TILE };
typedef enum { SAXPY, BLUR, GEMM, REDUCE, KERNELS } Kernel;
static const char *const NAMES[KERNELS] = {"saxpy", "blur", "gemm", "reduce"};

typedef struct {
    char name[256];
    int is_cpu;
} Device;

/* Each program defines these. */
static Device prepare(Kernel kernel, int n, const float *a, const float *b);
static void launch(Kernel kernel, int n);
static void finish(void);
static void download(float *out, size_t count);

static void fail(const char *what, long number) {
    fprintf(stderr, "%s: %ld\n", what, number);
    exit(1);
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static int inside(int index, int n) { return index < 0 ? 0 : index < n ? index : n - 1; }

static float expected(Kernel kernel, int n, const float *a, const float *b, size_t i) {
    int x = i % n, y = i / n;
    float sum = 0;
    switch (kernel) {
    case SAXPY:
        return 2 * a[i] + b[i];
    case BLUR:
        for (int dy = -2; dy <= 2; dy++)
            for (int dx = -2; dx <= 2; dx++)
                sum += a[inside(y + dy, n) * n + inside(x + dx, n)];
        return sum / 25;
    case GEMM:
        for (int k = 0; k < n; k++)
            sum += a[y * n + k] * b[k * n + x];
        return sum;
    default:
        for (int k = 0; k < GROUP; k++)
            sum += a[i * GROUP + k];
        return sum;
    }
}

/* Doubles the batch until one lasts for half of the budget, so all of them about fill it. */
static double seconds_per_launch(Kernel kernel, int n, double budget) {
    /* Drivers and checkers both build at the first launch. */
    launch(kernel, n);
    finish();
    for (long batch = 1;; batch *= 2) {
        double start = seconds();
        for (long i = 0; i < batch; i++)
            launch(kernel, n);
        finish();
        double elapsed = seconds() - start;
        if (elapsed >= budget / 2)
            return elapsed / batch;
    }
}

int main(int argc, char **argv) {
    int index = 0, n = argc == 4 ? atoi(argv[2]) : 0;
    while (n > 0 && index < KERNELS && strcmp(argv[1], NAMES[index]))
        index++;
    if (n <= 0 || n % TILE || index == KERNELS) {
        fprintf(stderr, "usage: %s saxpy|blur|gemm|reduce MULTIPLE_OF_16 SECONDS\n", argv[0]);
        return 2;
    }
    Kernel kernel = (Kernel)index;
    size_t count = (size_t)n * n;
    float *a = (float *)malloc(3 * count * sizeof *a);
    if (!a)
        fail("no memory for this side", n);
    float *b = a + count, *out = b + count;
    /* Small whole numbers, whose sums are exact in any order. */
    for (size_t i = 0; i < count; i++) {
        a[i] = i % 13;
        b[i] = i % 7;
    }
    Device device = prepare(kernel, n, a, b);
    double each = seconds_per_launch(kernel, n, atof(argv[3]));

    size_t results = kernel == REDUCE ? count / GROUP : count;
    download(out, results);
    /* The whole of a large product would take the host a minute. */
    size_t step = kernel == GEMM ? 1 + count / 4096 : 1;
    for (size_t i = 0; i < results; i += step)
        if (!(fabsf(out[i] - expected(kernel, n, a, b, i)) < 1e-3f))
            fail("a wrong result at index", (long)i);
    printf("{\"device\": \"%s\", \"is_cpu\": %s, \"launch_ns\": %.1f}\n", device.name,
           device.is_cpu ? "true" : "false", each * 1e9);
    free(a);
    return 0;
}
