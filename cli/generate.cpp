#include "cli/generate.hpp"

#include <krylith/error.hpp>

#include "bench/parallel.hpp"
#include "cli/models.hpp"

namespace krylith::cli {
namespace {

template <Scalar T>
void fill_row(int row, const int* columns, int count, bool general, T* values) {
    double sum = 1e-4;
    T* diagonal = nullptr;
    for (int k = 0; k < count; ++k) {
        if (columns[k] == row) {
            diagonal = values + k;
            continue;
        }
        const bool swapped = !general && columns[k] < row;
        const int first = swapped ? columns[k] : row, second = swapped ? row : columns[k];
        const double weight = 0.5 + hash(first, second);
        sum += weight;
        if constexpr (is_complex<T>) {
            const T value(-std::polar(weight, hash(first, ~Index{second}) - 0.5));
            values[k] = swapped ? std::conj(value) : value;
        } else {
            values[k] = static_cast<T>(-weight);
        }
    }
    if (diagonal != nullptr) *diagonal = static_cast<Real<T>>(sum);
}

}  // namespace

template <Scalar T>
HostMatrix<T> generate_sparse(const Generator& generator, RowRange rows) {
    const RowSource source = pattern_of(generator, rows);
    const auto global = [&](Index row) { return static_cast<int>(rows.first + row); };
    HostMatrix<T> matrix(rows.count, source.rows);
    int* offsets = matrix.outerIndexPtr();
    std::vector<std::vector<int>> chunks(rows.count / parallel_chunk + 1);
    parallel_chunks(rows.count, [&](Index first, Index last) {
        std::vector<int> columns;
        for (Index row = first; row < last; ++row) {
            const std::size_t before = columns.size();
            source.append_row(global(row), columns);
            offsets[row + 1] = static_cast<int>(columns.size() - before);
        }
        chunks[first / parallel_chunk] = std::move(columns);
    });
    for (int row = 0; row < rows.count; ++row) {
        if (__builtin_add_overflow(offsets[row], offsets[row + 1], offsets + row + 1)) {
            detail::refuse(
                "the generated matrix would have 2^31 entries or more; choose a smaller size");
        }
    }
    matrix.resizeNonZeros(offsets[rows.count]);
    const auto model = model_entries(generator);
    parallel_chunks(rows.count, [&](Index first, Index last) {
        const std::vector<int> columns = std::move(chunks[first / parallel_chunk]);
        std::copy(columns.begin(), columns.end(), matrix.innerIndexPtr() + offsets[first]);
        for (Index row = first; row < last; ++row) {
            for (int k = offsets[row]; model && k < offsets[row + 1]; ++k) {
                matrix.valuePtr()[k] =
                    static_cast<Real<T>>(model(global(row), matrix.innerIndexPtr()[k]));
            }
            if (model) continue;
            fill_row(global(row), matrix.innerIndexPtr() + offsets[row],
                     offsets[row + 1] - offsets[row], generator.general,
                     matrix.valuePtr() + offsets[row]);
        }
    });
    return matrix;
}

template <Scalar T>
HostBlock<T> hashed_rows(Index rows, Index cols, RowRange wanted, Index seed) {
    constexpr Index width = is_complex<T> ? 2 : 1;
    HostBlock<T> block(wanted.count, cols);
    auto* parts = reinterpret_cast<Real<T>*>(block.data());
    const Index length = width * wanted.count;
    parallel_for(length * cols, [&](Index k) {
        const Index place = width * (k / length * rows + wanted.first) + k % length;
        parts[k] = static_cast<Real<T>>(hash(-5 - seed, place) - 0.5);
    });
    return block;
}

#define KRYLITH_INSTANTIATE(T)                                          \
    template HostMatrix<T> generate_sparse(const Generator&, RowRange); \
    template HostBlock<T> hashed_rows(Index, Index, RowRange, Index);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::cli
