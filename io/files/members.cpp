// Which member of an archive is what. The SuiteSparse collection has the matrix in NAME/NAME.mtx or
// .rb, its right-hand side in NAME/NAME_b.mtx, and other arrays as NAME/NAME_ANYTHING.mtx.

#include "io/files/archive.hpp"
#include "io/files/limits.hpp"

namespace krylith::detail {
namespace {

namespace fs = std::filesystem;
using Content = MarketReader::Content;

std::string stem_of(const fs::path& path) {
    const std::string last = path.extension();
    const bool is_packed = last == ".gz" || last == ".bz2" || last == ".xz" || last == ".zst";
    return is_packed ? path.stem().stem() : path.stem();
}

/// Without a number at its end, as in NAME_rhs1.
std::string last_word(const std::string& name) {
    const std::string bare = name.substr(0, name.find_last_not_of("_-0123456789") + 1);
    return bare.substr(bare.find_last_of("_-.") + 1);
}

/// A capital B is more often a second matrix, and b1 a part of another name.
bool names_rhs(const std::string& name) {
    const std::string last = last_word(name);
    return (last == "b" && name.ends_with(last)) || lower_case(last) == "rhs";
}

bool hints_at_rhs(const std::string& name) {
    const std::initializer_list<std::string_view> words{"b", "rhs", "f", "load", "force", "source"};
    return std::ranges::count(words, lower_case(last_word(name))) > 0;
}

/// Whether a text of no known format has a line of numbers among its first.
bool looks_numeric(std::string_view head) {
    std::istringstream lines{std::string(head)};
    for (std::string line; std::getline(lines, line);) {
        if (line.find_first_not_of("0123456789+-.eEdD,;\" \t\r") == line.npos &&
            line.find_first_of("0123456789") != line.npos)
            return true;
    }
    return false;
}

class Members {
public:
    Members(Bytes& file, Content content, int depth)
        : file_(file),
          is_zip_(kind_of(file) == FileKind::zip),
          archive_(file),
          content_(content),
          depth_(depth) {}

    Contents read() {
        for (int count = 0; const auto member = archive_.next(); ++count) {
            if (count == most_archive_members)
                file_.refuse("the archive has more than ", most_archive_members, " members");
            Bytes bytes(
                file_.name() + ": " + shown(member->name, 120),
                [&](char* buffer, std::size_t size) { return archive_.read(buffer, size); });
            files_ += member->is_file ? 1 : 0;
            const std::size_t others = others_.size();
            if (!member->is_file && hints_at_rhs(stem_of(member->name)))
                unread_rhs_ = shown(member->name, 120) + " is a link";
            if (!member->is_file || !takes(member->name, bytes)) check_spare(member->size);
            // To its end, where its checksum is.
            while (const Index spare = std::ssize(bytes.take_up_to(1 << 20))) {
                check_spare(spare);
                spare_bytes_ -= spare;
                if (others_.size() > others && others_.back().most_numbers < INT64_MAX)
                    others_.back().most_numbers += (spare + 1) / 2;
            }
        }
        archive_.check_end();
        if (!matrix_ && !arrays_.empty()) {
            matrix_ = {contents_of_npz(file_, arrays_), ""};
            std::erase_if(others_, [&](const Other& other) {
                return arrays_.contains(stem_of(other.name)) &&
                       is_part_of_npz(stem_of(other.name), arrays_);
            });
            matrix_->contents.header.has_more =
                files_ > std::ranges::count_if(arrays_, [&](const auto& array) {
                    return is_part_of_npz(array.first, arrays_);
                });
        } else if (matrix_ || named_a_) {
            if (!matrix_) matrix_ = std::move(named_a_);
            matrix_.value().contents.header.file_format += ", in an archive";
            matrix_.value().contents.header.has_more = files_ > 1;
        }
        return matrix_ ? with_rhs(std::move(matrix_->contents)) : without_matrix();
    }

private:
    struct Member {
        Contents contents;
        std::string name;
    };
    /// A member that is not read, and might be b all the same.
    struct Other {
        std::string name;
        Index most_numbers;
    };

    void check_spare(Index bytes) const {
        if (bytes <= spare_bytes_) return;
        file_.refuse("the archive unpacks to too much beside its matrix; the limit is ",
                     spare_archive_bytes, " bytes, plus ", file_bytes_per_entry, " for each entry");
    }

    bool takes(const fs::path& path, Bytes& bytes) {
        const std::string stem = stem_of(path), folder = path.parent_path().filename();
        // macOS packs a hidden file beside each of the user's.
        if (stem.starts_with("._")) return false;
        const FileKind kind = kind_of(bytes);
        const bool is_read = kind != FileKind::unknown && kind != FileKind::foreign;
        if ((stem != folder && names_rhs(stem)) || names_rhs(path.filename()))
            return takes_rhs(path, bytes);
        if (kind == FileKind::npy && is_zip_) {
            // Each was checked against the memory by itself.
            const Index size =
                arrays_.insert_or_assign(stem, NumpyArray(bytes)).first->second.size();
            require_memory(file_, (array_elements_ += static_cast<double>(size)) / 3, 0);
            others_.push_back({path, size});
            return true;
        }
        if (kind == FileKind::foreign) {
            try {
                refuse_foreign(bytes);
            } catch (const Error&) {
                foreign_ = std::current_exception();
            }
        }
        const bool is_sibling = !folder.empty() && stem.starts_with(folder + "_");
        // Matrix Market's `coordinate` is the form of a second matrix.
        const bool ends_like_rhs = (is_sibling || !is_read) && hints_at_rhs(stem) &&
                                   bytes.peek(64).find("coordinate") == std::string_view::npos;
        const bool starts_like_rhs =
            !is_sibling && !is_read && hints_at_rhs(stem.substr(0, stem.find('_')));
        if (ends_like_rhs || starts_like_rhs) others_.push_back({path, INT64_MAX});
        if (is_sibling) {
            if (is_read && stem == folder + "_A" && !matrix_) {
                keep(named_a_, path, bytes, content_);
                return true;
            }
            if (is_read || looks_numeric(bytes.peek(1 << 16))) siblings_.push_back(path);
            return false;
        }
        if (is_read) keep(matrix_, path, bytes, content_);
        if (!is_read && looks_numeric(bytes.peek(1 << 16))) others_.push_back({path, 0});
        return is_read;
    }

    /// A b that cannot be read is no obstacle to reading the matrix.
    bool takes_rhs(const fs::path& path, Bytes& bytes) {
        try {
            keep(rhs_, path, bytes, Content::vectors);
        } catch (const Error& error) {
            unread_rhs_ = error.what();
        }
        return true;
    }

    void keep(std::optional<Member>& slot, const fs::path& path, Bytes& bytes, Content content) {
        if (slot) {
            file_.refuse("the archive holds both ", shown(slot->name, 120), " and ",
                         shown(path.string(), 120), "; unpack it, and name the one to read");
        }
        slot = {read_contents(bytes, content, depth_ + 1), path};
        spare_bytes_ += file_bytes_per_entry * slot->contents.header.stored_entries;
    }

    Contents with_rhs(Contents matrix) {
        MarketHeader& header = matrix.header;
        if (rhs_) {
            const MarketHeader& own = rhs_->contents.header;
            if (own.rows == header.rows || (own.rows == 1 && own.cols == header.rows)) {
                matrix.rhs = rhs_->contents.columns(file_);
                matrix.guess = {};
                if (own.field == Field::complex) header.field = Field::complex;
                header.rhs_member = shown(rhs_->name, 120);
                header.unread_rhs.clear();
            } else {
                header.unread_rhs = text(shown(rhs_->name, 120), " is ", own.rows, " x ", own.cols,
                                         ", and the matrix has ", header.rows, " rows");
            }
        }
        if (!unread_rhs_.empty()) header.unread_rhs = unread_rhs_;
        if (matrix.rhs.size() > 0 || !header.unread_rhs.empty()) return matrix;
        // In the collection, only NAME_b is a right-hand side.
        if (const fs::path own = matrix_.value().name;
            stem_of(own) != own.parent_path().filename()) {
            for (const std::string& name : siblings_) others_.push_back({name, INT64_MAX});
        }
        for (const Other& other : others_) {
            if (other.most_numbers >= header.rows)
                header.unread_rhs =
                    shown(other.name, 120) + " could be it, but is not named b or rhs";
        }
        return matrix;
    }

    Contents without_matrix() {
        if (rhs_ && unread_rhs_.empty()) {
            MarketHeader& own = rhs_->contents.header;
            own.has_more = files_ > 1;
            // The name of a lone matrix, such as case-b.mtx, may happen to end as b's does.
            const bool is_alone = !foreign_ && siblings_.empty() && others_.empty() && !own.dense;
            if (content_ == Content::vectors || (own.cols > 1 && (files_ == 1 || is_alone)))
                return std::move(rhs_->contents);
        }
        if (!unread_rhs_.empty() && (content_ == Content::vectors || files_ == 1))
            refuse(unread_rhs_);
        if (foreign_) std::rethrow_exception(foreign_);
        file_.refuse("the archive holds no matrix in a format that is read",
                     siblings_.empty() ? ""
                                       : ", or none that is named as its folder is; unpack it, and "
                                         "name the one to read");
    }

    Bytes& file_;
    bool is_zip_;
    Archive archive_;
    Content content_;
    int depth_, files_ = 0;
    Index spare_bytes_ = spare_archive_bytes;
    /// NAME/NAME_A is the matrix where there is no other.
    std::optional<Member> matrix_, named_a_, rhs_;
    std::string unread_rhs_;
    std::vector<Other> others_;
    /// The other arrays of the form NAME/NAME_ANYTHING.
    std::vector<std::string> siblings_;
    std::map<std::string, NumpyArray> arrays_;
    double array_elements_ = 0;
    std::exception_ptr foreign_;
};

}  // namespace

Contents read_members(Bytes& file, Content content, int depth) {
    if (depth >= deepest_packing)
        file.refuse("the file is packed more than ", deepest_packing, " times over");
    return Members(file, content, depth).read();
}

}  // namespace krylith::detail
