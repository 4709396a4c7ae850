#pragma once

#include "io/files/contents.hpp"
#include "io/files/fields.hpp"

namespace krylith::detail {

/// Matrix Market with AmgX's additions, or a plain column of numbers. It reads the header at once.
class MarketParser {
public:
    MarketParser(Bytes& bytes, MarketReader::Content content);
    MarketParser(const MarketParser&) = delete;
    MarketParser& operator=(const MarketParser&) = delete;

    const MarketHeader& header() const { return header_; }
    /// As `MarketReader::read`.
    template <Scalar T>
    MarketData<T> read(const std::function<void(double)>& progress, Index max_rows);

private:
    std::optional<Fields> next_fields();
    void read_banner(MarketReader::Content content);
    void read_amgx_words(Fields words);
    void read_sizes();
    Index read_index(Fields& fields, const char* what, Index limit) const;
    Index first_stored_row(Index col) const;
    template <Scalar T>
    T read_value(Fields& fields) const;
    template <Scalar T>
    MarketData<T> read_column(Index max_rows);
    template <Scalar T>
    void read_amgx_vectors(MarketData<T>& data);

    Lines lines_;
    MarketHeader header_{.file_format = "Matrix Market"};
    /// The `vector` object, whose lines have no column.
    bool is_vector_ = false;
    /// What a line of AmgX's says.
    bool has_rhs_ = false, has_guess_ = false;
    Index base_ = 1, block_size_ = 1;
    /// A plain column of numbers, whose first has been met in the search for a banner.
    std::optional<Fields> first_number_;
};

}  // namespace krylith::detail
