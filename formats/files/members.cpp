// Which member of an archive is what. The SuiteSparse collection has the matrix in NAME/NAME.mtx or
// .rb, its right-hand side in NAME/NAME_b.mtx, and other arrays as NAME/NAME_ANYTHING.mtx.

#include "formats/files/archive.hpp"
#include "formats/files/limits.hpp"

namespace krylith::detail {
namespace {

class Members {
public:
    Members(Bytes& file, MarketReader::Content content, int depth)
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
            if (!member->is_file || !takes(member->name, bytes)) check_spare(member->size);
            // To its end, where its checksum is.
            while (const Index spare = std::ssize(bytes.take_up_to(1 << 20))) {
                check_spare(spare);
                spare_bytes_ -= spare;
            }
        }
        archive_.check_end();
        if (!matrix_ && !arrays_.empty()) return contents_of_npz(file_, arrays_);
        if (!matrix_ && rhs_) return std::move(*rhs_);
        if (!matrix_ && foreign_) std::rethrow_exception(foreign_);
        if (!matrix_) file_.refuse("the archive holds no matrix in a format that is read");
        // In the collection, a NAME_b of another length has some other meaning.
        if (rhs_ && rhs_->header.rows == matrix_->header.rows) {
            matrix_->rhs = rhs_->columns(file_);
            matrix_->guess = {};
            if (rhs_->header.field == Field::complex) matrix_->header.field = Field::complex;
        }
        matrix_->header.file_format += ", in an archive";
        return std::move(*matrix_);
    }

private:
    void check_spare(Index bytes) const {
        if (bytes <= spare_bytes_) return;
        file_.refuse("the archive unpacks to too much beside its matrix; the limit is ",
                     spare_archive_bytes, " bytes, plus ", file_bytes_per_entry, " for each entry");
    }

    bool takes(const std::filesystem::path& path, Bytes& bytes) {
        const std::string stem = path.stem(), folder = path.parent_path().filename();
        const FileKind kind = kind_of(bytes);
        if (kind == FileKind::npy && is_zip_) {
            // Each was checked against the memory by itself.
            array_elements_ += static_cast<double>(
                arrays_.insert_or_assign(stem, NumpyArray(bytes)).first->second.size());
            require_memory(file_, array_elements_ / 3, 0);
            return true;
        }
        if (kind == FileKind::foreign) {
            try {
                refuse_foreign(bytes);
            } catch (const Error&) {
                foreign_ = std::current_exception();
            }
        }
        const bool is_rhs = stem != folder && (stem == "b" || stem.ends_with("_b"));
        const bool is_other_array =
            !folder.empty() && stem.starts_with(folder + "_") && stem != folder + "_b";
        if (kind == FileKind::unknown || kind == FileKind::foreign || is_other_array) return false;
        std::optional<Contents>& slot = is_rhs ? rhs_ : matrix_;
        std::string& name = is_rhs ? rhs_name_ : matrix_name_;
        if (slot) {
            file_.refuse("the archive holds both ", shown(name, 120), " and ",
                         shown(path.string(), 120), "; unpack it, and name the one to read");
        }
        name = path;
        slot = read_contents(bytes, content_, depth_ + 1);
        spare_bytes_ += file_bytes_per_entry * slot->header.stored_entries;
        return true;
    }

    Bytes& file_;
    bool is_zip_;
    Archive archive_;
    MarketReader::Content content_;
    int depth_;
    Index spare_bytes_ = spare_archive_bytes;
    std::optional<Contents> matrix_, rhs_;
    std::string matrix_name_, rhs_name_;
    std::map<std::string, NumpyArray> arrays_;
    double array_elements_ = 0;
    std::exception_ptr foreign_;
};

}  // namespace

Contents read_members(Bytes& file, MarketReader::Content content, int depth) {
    if (depth >= deepest_packing)
        file.refuse("the file is packed more than ", deepest_packing, " times over");
    return Members(file, content, depth).read();
}

}  // namespace krylith::detail
