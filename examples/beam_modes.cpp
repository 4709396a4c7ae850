// The lowest natural frequencies of a steel cantilever, from Eigen's stiffness and mass matrices.

#include <array>
#include <cstdio>
#include <numbers>

#include <krylith/eigen.hpp>
#include <krylith/eigenpairs.hpp>

namespace {

constexpr int elements = 60;
constexpr double length = 2, h = length / elements;
/// Of a bar of 40 x 20 mm, in N m^2 and kg/m.
constexpr double bending_stiffness = 5600, mass_per_length = 6.28;

/// Each node has a deflection and a slope times h. The first node is clamped, and left out.
Eigen::SparseMatrix<double> assembled(const Eigen::Matrix4d& element) {
    std::vector<Eigen::Triplet<double>> entries;
    for (int first = -2; first < 2 * (elements - 1); first += 2) {
        for (int i = std::max(-first, 0); i < 4; ++i) {
            for (int j = std::max(-first, 0); j < 4; ++j)
                entries.emplace_back(first + i, first + j, element(i, j));
        }
    }
    Eigen::SparseMatrix<double> whole(Eigen::Index{2} * elements, Eigen::Index{2} * elements);
    whole.setFromTriplets(entries.begin(), entries.end());
    return whole;
}

}  // namespace

int main() {  // NOLINT(*-exception-escape)
    const Eigen::Matrix4d stiffness{
        {12, 6, -12, 6}, {6, 4, -6, 2}, {-12, -6, 12, -6}, {6, 2, -6, 4}},
        mass{{156, 22, 54, -13}, {22, 4, 13, -3}, {54, 13, 156, -22}, {-13, -3, -22, 4}};
    const auto K = assembled(bending_stiffness / (h * h * h) * stiffness),
               M = assembled(mass_per_length * h / 420 * mass);

    const auto device = krylith::Device::best();
    krylith::MultiVector<double> modes(device, K.rows(), 4);
    const krylith::EigenReport report =
        krylith::eigenpairs(krylith::to_device(device, K), krylith::to_device(device, M), modes);
    const Eigen::MatrixXd shapes = krylith::to_eigen(modes);
    std::printf("%s\n", to_string(report).c_str());

    // Euler and Bernoulli's theory gives the frequencies from the roots of cos(r) cosh(r) = -1.
    constexpr std::array roots{1.87510407, 4.69409113, 7.85475744, 10.99554073};
    bool is_right = report.converged();
    for (int j = 0; j < 4; ++j) {
        const double found = std::sqrt(report.values[j]) / (2 * std::numbers::pi),
                     exact = std::pow(roots[j] / length, 2) *
                             std::sqrt(bending_stiffness / mass_per_length) /
                             (2 * std::numbers::pi);
        std::printf("mode %d: %8.4f Hz, in theory %8.4f; the tip moves by %.4f\n", j + 1, found,
                    exact, std::abs(shapes(K.rows() - 2, j)));
        is_right = is_right && std::abs(found / exact - 1) < 1e-5;
    }
    return is_right ? 0 : 1;
}
