#pragma once

#include <any>

#include "cli/patterns.hpp"
#include "cli/settings.hpp"

namespace krylith::cli {

/// A matrix or a block of vectors that the command line names: a file, open, or a generator.
class Input {
public:
    explicit Input(const std::string& name,
                   MarketReader::Content content = MarketReader::Content::matrix);

    const std::string& name() const { return name_; }
    const std::optional<Generator>& generator() const { return generator_; }
    bool is_complex() const;
    bool is_dense() const;
    /// Of a file.
    const MarketHeader& header() const { return reader_.value().header(); }
    /// For vectors, which may take their scalar type from the matrix's file.
    void match(const Input& matrix) {
        if (reader_ && matrix.reader_) reader_->match(matrix.header());
    }

    /// Reads or generates on the host, and returns the step that moves the result to the device.
    template <Scalar T>
    std::function<Matrix<T>()> load(const Device& device, Format format,
                                    Index max_rows = INT64_MAX);

    /// This rank's rows. Refuses any other count than that of `space`, and says `why`.
    template <Scalar T>
    MultiVector<T> vectors(const Space& space, const char* why);

    /// These four are for a file that has been loaded: its format and what else it holds, and this
    /// rank's rows of its own right-hand sides and first guesses.
    std::string describe_file() const;
    bool has_more() const { return has_more_; }
    template <Scalar T>
    std::optional<MultiVector<T>> own_rhs(const Space& range) const {
        return rows_of<T>(rhs_, range);
    }
    template <Scalar T>
    std::optional<MultiVector<T>> own_guess(const Space& domain) const {
        return rows_of<T>(guess_, domain);
    }

private:
    template <Scalar T>
    static std::optional<MultiVector<T>> rows_of(const std::any& kept, const Space& space) {
        const auto* values = std::any_cast<std::vector<T>>(&kept);
        if (values == nullptr) return std::nullopt;
        MultiVector<T> vectors(space, std::ssize(*values) / space.global_rows());
        upload(values->data() + space.first_row(), space.global_rows(), vectors);
        return vectors;
    }

    std::string name_;
    std::optional<Generator> generator_;
    std::optional<MarketReader> reader_;
    /// Each a `std::vector` of the type that was loaded, or nothing.
    std::any rhs_, guess_;
    bool has_more_ = false;
};

/// The files of `--input` and `--near-null`, or the near-null vectors of the matrix's generator.
template <Scalar T>
Inputs inputs_for(const Settings& settings, const Input& matrix, const Space& rows);

/// The config, with what the matrix's generator knows of its nodes.
Config config_for(const Config& asked, const Settings& settings, const Input& matrix);

inline int unknowns_per_node(const Settings& settings) {
    return static_cast<int>(
        std::clamp<Index>(settings.solver.whole_key("unknowns_per_node", 1), 1, 16));
}

inline ScalarName choose_scalar(const Settings& settings, bool any_complex) {
    return settings.scalar.value_or(any_complex ? ScalarName::complex128 : ScalarName::float64);
}

template <Scalar T>
MultiVector<T> hashed_vectors(const Space& space, Index cols);

}  // namespace krylith::cli
