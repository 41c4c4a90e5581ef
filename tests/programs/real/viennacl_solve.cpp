// Solves a small sparse system with ViennaCL's conjugate gradients and prints the solution.
#define CL_TARGET_OPENCL_VERSION 120
#define VIENNACL_WITH_OPENCL
#include <cstdio>
#include <map>
#include <vector>
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/linalg/cg.hpp>
#include <viennacl/vector.hpp>

int main() {
    const unsigned size = 8;
    std::vector<std::map<unsigned, float>> rows(size);
    for (unsigned row = 0; row < size; row++) {
        rows[row][row] = 4;
        if (row > 0)
            rows[row][row - 1] = rows[row - 1][row] = -1;
    }
    std::vector<float> values(size, 1);
    viennacl::compressed_matrix<float> matrix(size, size);
    viennacl::vector<float> right(size);
    viennacl::copy(rows, matrix);
    viennacl::copy(values, right);

    viennacl::vector<float> solution =
        viennacl::linalg::solve(matrix, right, viennacl::linalg::cg_tag());
    viennacl::copy(solution, values);
    for (float value : values)
        std::printf("%g\n", value);
}
