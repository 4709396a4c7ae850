// What PETSc's MatView and VecView write to a binary viewer. All of it is big-endian.

#include "formats/files/limits.hpp"
#include "formats/files/parsers.hpp"

namespace krylith::detail {
namespace {

class PetscParser {
public:
    explicit PetscParser(Bytes& file) : file_(file), index_size_(file.peek(2)[1] == 0 ? 8 : 4) {}

    Contents read() {
        Contents contents;
        MarketHeader& header = contents.header;
        const bool is_matrix = indices(1, "the header")[0] == matrix_class;
        const std::vector<Index> sizes = indices(is_matrix ? 3 : 1, "the header");
        header.rows = sizes[0];
        header.cols = is_matrix ? sizes[1] : 1;
        header.dense = !is_matrix || sizes[2] == -1;
        header.stored_entries = header.dense ? 0 : sizes[2];
        if (header.dense &&
            __builtin_mul_overflow(header.rows, header.cols, &header.stored_entries))
            file_.refuse("an array of ", header.rows, " x ", header.cols, " is too large");
        check_promise(file_, header, 4);
        const Index entries = header.stored_entries;
        std::vector<Index> offsets{0}, columns;
        if (!header.dense) {
            for (const Index length : indices(header.rows, "the rows' lengths")) {
                if (length < 0 || length > entries - offsets.back())
                    file_.refuse("the rows' lengths do not add up to the ", entries, " entries");
                offsets.push_back(offsets.back() + length);
            }
            columns = indices(entries, "the column indices");
        }

        // At most the values, b and a first guess, and the start of what follows.
        rest_ = file_.take_up_to(16 * (entries + header.rows + header.cols) + 64);
        find_scalar_size(entries);
        header.field = scalar_size_ == 16 ? Field::complex : Field::real;
        header.file_format =
            text("PETSc binary, with ", 8 * index_size_, "-bit indices and values in ",
                 scalar_size_ == 4   ? "float"
                 : scalar_size_ == 8 ? "double"
                                     : "complex double");
        contents.values = numbers(entries);
        if (header.dense) contents.place_densely(true);
        if (!header.dense) contents.place_compressed(file_, offsets, std::move(columns), true, 0);
        if (!is_matrix && place_ < std::ssize(rest_))
            file_.refuse(
                "the file holds more than one object; expected one vector, or a matrix first");
        contents.rhs = next_vector(header.rows, "the right-hand side");
        if (contents.rhs.size() > 0) contents.guess = next_vector(header.cols, "the first guess");
        // A compressed file's checksum is at its end.
        file_.take_up_to(1);
        return contents;
    }

private:
    static constexpr Index matrix_class = 1211216, vector_class = 1211214;

    std::vector<Index> indices(Index count, const char* what) {
        const std::string bytes = file_.take(count * index_size_, what);
        std::vector<Index> all(count);
        for (Index k = 0; k < count; ++k)
            all[k] = unpack_signed(&bytes[k * index_size_], index_size_, true);
        return all;
    }
    /// -1 past the end.
    Index index_at(Index place) const {
        return place + index_size_ > std::ssize(rest_)
                   ? -1
                   : unpack_signed(&rest_[place], index_size_, true);
    }

    /// The file does not say its scalar type, but the values must end where the file or the next
    /// object does.
    void find_scalar_size(Index entries) {
        for (const int size : {8, 16, 4}) {
            scalar_size_ = size;
            const Index end = entries * size, next = index_at(end);
            if (end == std::ssize(rest_) || next == matrix_class || next == vector_class) return;
        }
        file_.refuse("the file is cut short or damaged: ", rest_.size(), " bytes follow where ",
                     entries, " values of 4, 8 or 16 bytes should");
    }

    Numbers numbers(Index count) {
        const int part = std::min(scalar_size_, 8);
        Numbers all;
        for (Index k = 0; k < count; ++k, place_ += scalar_size_) {
            all.real.push_back(unpack_real(&rest_[place_], part, true));
            if (part < scalar_size_)
                all.imaginary.push_back(unpack_real(&rest_[place_ + part], part, true));
        }
        return all;
    }

    /// Empty where the file ends, or goes on with another matrix or a vector of another length.
    Numbers next_vector(Index rows, const char* what) {
        if (place_ == std::ssize(rest_) || index_at(place_) == matrix_class) return {};
        const Index start = place_ + Index{2} * index_size_;
        if (start > std::ssize(rest_)) file_.refuse("the file ends within ", what);
        if (index_at(place_) != vector_class)
            file_.refuse("the file is damaged where ", what, " would start");
        if (index_at(place_ + index_size_) != rows) return {};
        if (start + rows * scalar_size_ > std::ssize(rest_))
            file_.refuse("the file ends within ", what);
        place_ = start;
        return numbers(rows);
    }

    Bytes& file_;
    int index_size_, scalar_size_ = 8;
    std::string rest_;
    Index place_ = 0;
};

}  // namespace

Contents read_petsc(Bytes& file) { return PetscParser(file).read(); }

}  // namespace krylith::detail
