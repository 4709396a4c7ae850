// A preconditioner of your own that is computed from the entries. The library scales the matrix,
// finds its block size, and calls it again for new values.

#include <iostream>

#include <krylith/kind.hpp>
#include <krylith/krylith.hpp>

#include "grid.hpp"

using namespace krylith;

/// Divides the unknowns of each node by the largest absolute row sum of that node.
class NodeL1 final : public Composite<double> {
public:
    explicit NodeL1(const Matrix<double>& A)
        : Composite("node-l1", A.range(), A.domain()),
          A_(A),
          size_(A.block_size()),
          factors_(A.range()) {
        set_hermitian(true);
        NodeL1::refresh_own();
    }

private:
    void refresh_own() override {
        // A pass of <krylith/kernels.hpp> would do this on the device.
        const HostCsr<double> A = A_.to_host();
        std::vector<double> sums(A.rows), factors(A.rows);
        for (Index row = 0; row < A.rows; ++row) {
            for (Index k = A.row_offsets[row]; k < A.row_offsets[row + 1]; ++k)
                sums[row] += std::abs(A.values[k]);
        }
        for (Index row = 0; row < A.rows; ++row) {
            const auto node = sums.begin() + row / size_ * size_;
            factors[row] = 1 / *std::max_element(node, node + size_);
        }
        upload(factors.data(), A.rows, factors_);
    }
    void multiply(const View<const double>& r, const View<double>& z) override {
        multiply_elementwise(factors_, r, z);
    }

    Matrix<double> A_;
    int size_;
    MultiVector<double> factors_;
};

Operator<double> make_node_l1(const BuildContext<double>& at) {
    return Operator<double>(std::make_shared<NodeL1>(at.matrix()));
}

/// Two coupled fields on a grid. The second is measured in this unit.
HostCsr<double> two_fields(double unit) {
    const HostCsr<double> grid = grid_laplacian(12);
    const double block[2][2] = {{1, 0.2 * unit}, {0.2 * unit, unit * unit}};
    HostCsr<double> A{2 * grid.rows, 2 * grid.cols, {0}};
    for (Index row = 0; row < A.rows; ++row) {
        for (Index k = 2 * grid.row_offsets[row / 2]; k < 2 * grid.row_offsets[row / 2 + 1]; ++k) {
            A.col_indices.push_back(2 * grid.col_indices[k / 2] + k % 2);
            A.values.push_back(grid.values[k / 2] * block[row % 2][k % 2]);
        }
        A.row_offsets.push_back(std::ssize(A.values));
    }
    return A;
}

int main() {
    add_kind(Kind<double>("node-l1", "l1-Jacobi with one factor for each node", make_node_l1)
                 .needs({.entries = true})
                 .transform({.regularize = true, .positive = true, .equilibrate = true}));

    const Matrix<double> A = to_device(Device::best(), two_fields(1).arrays());
    const Solver<double> solver = build(A, "cg(pc=node-l1, max_iterations=100)");
    MultiVector<double> b(A.range()), x(A.domain());
    fill(b, 1);
    bool is_right = A.block_size() == 2;
    for (const double unit : {1.0, 1e3, 1e-3}) {
        A.set_values(two_fields(unit).values);
        solver.refresh();
        fill(x, 0);
        const Report report = solver.solve(b, x);
        std::cout << "unit " << unit << ": " << to_string(report) << '\n';
        is_right = is_right && report.converged();
    }
    return is_right ? 0 : 1;
}
