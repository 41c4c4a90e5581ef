// The kernels of opencl.c in CUDA, for compute-sanitizer, which takes no OpenCL; see driver.h.
#include "driver.h"
#include <cuda_runtime.h>

__global__ void saxpy(const float *a, const float *b, float *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = 2 * a[i] + b[i];
}

__device__ float pixel(const float *picture, int x, int y, int n) {
    return picture[min(max(y, 0), n - 1) * n + min(max(x, 0), n - 1)];
}

__global__ void blur(const float *a, const float *b, float *out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            sum += pixel(a, x + dx, y + dy, n);
    out[y * n + x] = sum / 25;
}

__global__ void gemm(const float *a, const float *b, float *out, int n) {
    __shared__ float left[16][16], right[16][16];
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int column = threadIdx.x, row = threadIdx.y;
    float sum = 0;
    for (int tile = 0; tile < n; tile += 16) {
        left[row][column] = a[y * n + tile + column];
        right[row][column] = b[(tile + row) * n + x];
        __syncthreads();
        for (int k = 0; k < 16; k++)
            sum += left[row][k] * right[k][column];
        __syncthreads();
    }
    out[y * n + x] = sum;
}

__global__ void reduce(const float *a, const float *b, float *out, int n) {
    __shared__ float sums[256];
    int i = threadIdx.x;
    sums[i] = a[blockIdx.x * blockDim.x + threadIdx.x];
    for (int stride = 128; stride > 0; stride /= 2) {
        __syncthreads();
        if (i < stride)
            sums[i] += sums[i + stride];
    }
    if (i == 0)
        out[blockIdx.x] = sums[0];
}

static float *buffers[3];

static void check(cudaError_t status) {
    if (status != cudaSuccess)
        fail(cudaGetErrorString(status), status);
}

static Device prepare(Kernel, int n, const float *a, const float *b) {
    size_t bytes = sizeof *a * n * n;
    for (int i = 0; i < 3; i++)
        check(cudaMalloc((void **)&buffers[i], bytes));
    check(cudaMemcpy(buffers[0], a, bytes, cudaMemcpyHostToDevice));
    check(cudaMemcpy(buffers[1], b, bytes, cudaMemcpyHostToDevice));
    cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, 0));
    Device device = {};
    snprintf(device.name, sizeof device.name, "%s", properties.name);
    return device;
}

static void launch(Kernel kernel, int n) {
    dim3 tiles(n / TILE, n / TILE), tile(TILE, TILE), groups(n * n / GROUP), group(GROUP);
    float *a = buffers[0], *b = buffers[1], *out = buffers[2];
    if (kernel == SAXPY)
        saxpy<<<groups, group>>>(a, b, out, n);
    else if (kernel == BLUR)
        blur<<<tiles, tile>>>(a, b, out, n);
    else if (kernel == GEMM)
        gemm<<<tiles, tile>>>(a, b, out, n);
    else
        reduce<<<groups, group>>>(a, b, out, n);
}

static void finish(void) {
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
}

static void download(float *out, size_t count) {
    check(cudaMemcpy(out, buffers[2], count * sizeof *out, cudaMemcpyDeviceToHost));
}
