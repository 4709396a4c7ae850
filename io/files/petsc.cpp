// What PETSc's MatView and VecView write to a binary viewer. All of it is big-endian.

#include "io/files/limits.hpp"
#include "io/files/parsers.hpp"
#include "io/files/petsc_scalars.hpp"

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

        // The values, and the start of what follows.
        rest_ = file_.take_up_to(32 * entries + 8);
        find_scalar(entries, header.dense);
        header.field = is_complex_type(scalar_) ? Field::complex : Field::real;
        header.file_format = text("PETSc binary, with ", 8 * index_size_,
                                  "-bit indices and values in ", to_string(scalar_));
        if (scalar_ == PetscScalar::float64) header.eight_bytes = MarketHeader::EightBytes::doubles;
        if (scalar_ == PetscScalar::complex64)
            header.eight_bytes = MarketHeader::EightBytes::complex_floats;
        contents.values = numbers(entries, "the values");
        if (header.dense) contents.place_densely(true);
        if (!header.dense) contents.place_compressed(file_, offsets, std::move(columns), true, 0);
        if (!is_matrix && has(1))
            file_.refuse(
                "the file holds more than one object; expected one vector, or a matrix first");
        header.has_more = has(1);
        if (has_vector(header.rows)) {
            contents.rhs = numbers(header.rows, "the right-hand side");
            if (has_vector(header.cols)) contents.guess = numbers(header.cols, "the first guess");
        } else if (may_hold_vector(entries)) {
            header.unread_rhs =
                "a vector in the file has another length than the matrix has rows, or does not "
                "follow it";
        }
        // A compressed file's checksum is at its end.
        file_.take_up_to(1);
        return contents;
    }

private:
    static constexpr Index matrix_class = 1211216, vector_class = 1211214,
                           index_set_class = 1211218;

    /// Each kind of object that a viewer takes has a number near these.
    static bool is_class(Index word) { return word >= 1211211 && word <= 1211230; }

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
    void find_scalar(Index entries, bool is_dense) {
        for (const int size : {8, 16, 4, 32}) {
            const Index end = entries * size;
            if (end != std::ssize(rest_) && !is_class(index_at(end))) continue;
            const std::string_view values = std::string_view(rest_).substr(0, end);
            scalar_size_ = size;
            scalar_ = scalar_of(file_, values, size);
            if (end == std::ssize(rest_) && is_cut_in_half(values, scalar_, is_dense))
                file_.refuse("the file is cut short: it ends half-way through its values");
            return;
        }
        file_.refuse("the file is cut short or damaged: ", rest_.size(), " bytes follow where ",
                     entries, " values of 4, 8, 16 or 32 bytes should");
    }

    /// Whether that many bytes follow the present place.
    bool has(Index bytes) {
        rest_ += file_.take_up_to(place_ + bytes - std::ssize(rest_));
        return place_ + bytes <= std::ssize(rest_);
    }
    std::string_view take(Index bytes, const char* what) {
        if (!has(bytes)) file_.refuse("the file ends within ", what);
        return std::string_view(rest_).substr(std::exchange(place_, place_ + bytes), bytes);
    }
    Numbers numbers(Index count, const char* what) {
        return unpack_values(file_, take(count * scalar_size_, what), scalar_);
    }

    /// Goes past any index sets, and past the header of a vector with that many rows.
    bool has_vector(Index rows) {
        const Index header = Index{2} * index_size_;
        for (Index spare = spare_archive_bytes; has(1);) {
            if (!has(header)) file_.refuse("the file ends within the header of an object");
            const Index kind = index_at(place_), length = index_at(place_ + index_size_);
            if (!is_class(kind)) file_.refuse("the file is damaged where an object would start");
            if (kind == vector_class && length == rows) return !take(header, "a vector").empty();
            if (kind != index_set_class || length < 0 || length > spare / index_size_) break;
            spare -= std::ssize(take(header + length * index_size_, "an index set"));
        }
        return false;
    }
    /// Other objects are not parsed, so this looks for a vector's mark among their bytes.
    bool may_hold_vector(Index entries) {
        for (Index spare = spare_archive_bytes + file_bytes_per_entry * entries; spare > 0;
             spare -= 4, place_ += 4) {
            if (place_ + index_size_ > std::ssize(rest_)) {
                rest_.erase(0, std::exchange(place_, 0));
                if (!has(1 << 20) && !has(index_size_)) return false;
            }
            if (index_at(place_) == vector_class) return true;
        }
        return true;
    }

    Bytes& file_;
    int index_size_, scalar_size_ = 8;
    PetscScalar scalar_ = PetscScalar::float64;
    std::string rest_;
    Index place_ = 0;
};

}  // namespace

Contents read_petsc(Bytes& file) { return PetscParser(file).read(); }

}  // namespace krylith::detail
