#include <cublas_v2.h>
#include <cusolverDn.h>
#include <cusparse.h>

#include <cub/version.cuh>
#include <span>

__global__ void kernel() {}

int main() {
    kernel<<<1, 1>>>();
    int major = 0;
    cublasGetProperty(MAJOR_VERSION, &major);
    cusolverGetProperty(MAJOR_VERSION, &major);
    return cusparseGetProperty(MAJOR_VERSION, &major);
}
