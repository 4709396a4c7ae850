// The format of `numpy.save`: a Python dict as text, and the elements.

#include <charconv>

#include "io/files/limits.hpp"
#include "io/files/parsers.hpp"

namespace krylith::detail {

NumpyArray::NumpyArray(Bytes& file) : name_(file.name()) {
    read_header(file);
    Index count = 1;
    for (const Index extent : shape_) {
        if (__builtin_mul_overflow(count, extent, &count)) file.refuse("the array is too large");
    }
    check_promise(file, {.stored_entries = count}, item_size_);
    data_ = file.take(count * item_size_, "its array");
    if (!file.take_up_to(1).empty()) file.refuse("the file goes on after its array");
}

void NumpyArray::read_header(Bytes& file) {
    const int length_size = file.take(8, "its header")[6] == 1 ? 2 : 4;
    const auto length =
        static_cast<Index>(unpack(file.take(length_size, "its header").data(), length_size, false));
    if (length > 65535) file.refuse("the header has ", length, " bytes; expected at most 65535");
    std::string header = file.take(length, "its header");
    std::erase(header, ' ');
    const auto value_of = [&](const std::string& start, char end) {
        const std::size_t found = header.find(start), first = found + start.size();
        if (found == header.npos || header.find(end, first) == header.npos)
            file.refuse("the header is damaged, or of an array of records: ", shown(header, 80));
        return header.substr(first, header.find(end, first) - first);
    };
    const auto whole = [&](std::string_view digits) {
        Index value = -1;
        const char* end = digits.data() + digits.size();
        if (std::from_chars(digits.data(), end, value).ptr != end || value < 0)
            file.refuse("the header has ", shown(digits), "; expected a whole number");
        return value;
    };

    const std::string type = value_of("'descr':'", '\'');
    if (type.starts_with("|O"))
        file.refuse(
            "the array holds pickled Python objects, which could run any code and are never read; "
            "save a sparse matrix with scipy.sparse.save_npz");
    const std::string code = type.empty() ? "" : type.substr(1);
    const std::initializer_list<std::string_view> known{
        "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16", "S3", "U3"};
    if (std::ranges::count(known, code) == 0)
        file.refuse("the array has the dtype ", shown(type),
                    "; expected integers, float32, float64, complex64 or complex128");
    is_big_endian_ = type[0] == '>';
    type_ = code[0];
    item_size_ = static_cast<int>(whole(code.substr(1))) * (type_ == 'U' ? 4 : 1);

    const std::string order = value_of("'fortran_order':", ',');
    if (order != "True" && order != "False")
        file.refuse("the header's fortran_order is ", shown(order));
    is_by_columns_ = order == "True";
    std::istringstream extents(value_of("'shape':(", ')'));
    for (std::string extent; std::getline(extents, extent, ',');) {
        // Python 2 marked its long integers.
        if (extent.ends_with('L')) extent.pop_back();
        shape_.push_back(whole(extent));
    }
}

Field NumpyArray::field() const {
    return type_ == 'c' ? Field::complex : type_ == 'f' ? Field::real : Field::integer;
}

const char* NumpyArray::element(Index k) const {
    if (!is_by_columns_) return &data_[k * item_size_];
    Index place = 0;
    for (auto extent = shape_.rbegin(); extent != shape_.rend(); k /= *extent++)
        place = place * *extent + k % *extent;
    return &data_[place * item_size_];
}

Index NumpyArray::whole_number(Index k) const {
    return type_ == 'i' ? unpack_signed(element(k), item_size_, is_big_endian_)
                        : static_cast<Index>(unpack(element(k), item_size_, is_big_endian_));
}

Numbers NumpyArray::numbers() const {
    if (type_ == 'S' || type_ == 'U') refuse(name_, ": the array holds text; expected numbers");
    const int part = type_ == 'c' ? item_size_ / 2 : item_size_;
    Numbers all;
    for (Index k = 0; k < size(); ++k) {
        all.real.push_back(field() != Field::integer ? unpack_real(element(k), part, is_big_endian_)
                           : type_ == 'u'
                               ? static_cast<double>(static_cast<std::uint64_t>(whole_number(k)))
                               : static_cast<double>(whole_number(k)));
        if (type_ == 'c')
            all.imaginary.push_back(unpack_real(element(k) + part, part, is_big_endian_));
    }
    return all;
}

std::vector<Index> NumpyArray::indices() const {
    if (type_ != 'i' && type_ != 'u') refuse(name_, ": the array does not hold integers");
    std::vector<Index> all(size());
    for (Index k = 0; k < size(); ++k) all[k] = whole_number(k);
    return all;
}

std::string NumpyArray::word() const {
    std::string letters = data_.substr(0, item_size_);
    std::erase(letters, '\0');
    return letters;
}

Contents NumpyArray::contents() const {
    if (shape_.empty() || shape_.size() > 2)
        refuse(name_, ": the array has ", shape_.size(), " dimensions; expected 1 or 2");
    Contents contents{{.rows = shape_[0],
                       .cols = shape_.size() == 2 ? shape_[1] : 1,
                       .field = field(),
                       .file_format = "NumPy's .npy"}};
    contents.values = numbers();
    contents.place_densely(true);
    return contents;
}

}  // namespace krylith::detail
