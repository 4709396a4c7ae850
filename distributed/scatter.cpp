#include <krylith/mpi.hpp>

#include "distributed/ranks.hpp"

namespace krylith {
namespace detail {
namespace {

/// Between the root's array of all rows and each rank's own, column by column.
template <Scalar T>
class RootTransfer {
public:
    RootTransfer(const char* call, const View<const T>& x, const T* whole, Index ld, int root)
        : space_(x.space()), cols_(x.cols()), whole_(const_cast<T*>(whole)), ld_(ld), root_(root) {
        const auto& distribution = space_.distribution();
        const Index size = distribution ? std::ssize(distribution->starts) - 1 : 1;
        const Collective checked(
            space_, call, {columns_alike(cols_), {"the root", static_cast<double>(root)}}, [&] {
                if (root < 0 || root >= size)
                    refuse(call, ": the root is ", root, "; expected 0 to ", size - 1);
                if (distribution) own.resize(space_.rows() * cols_);
                if (!is_root() || space_.global_rows() * cols_ == 0) return;
                if (whole == nullptr) refuse(call, ": the root's array is a null pointer");
                if (ld < space_.global_rows())
                    refuse(call, ": ld is ", ld, "; expected at least ", space_.global_rows());
            });
    }

    void run(bool to_root) {
        const std::vector<Index>& starts = space_.distribution()->starts;
        Ranks& ranks = static_cast<Ranks&>(*space_.distribution()->communicator);
        for (Index j = 0; j < cols_; ++j) {
            std::vector<Message> of_root;
            for (int rank = 0; is_root() && rank < ranks.size(); ++rank) {
                of_root.push_back({rank, whole_ + j * ld_ + starts[rank],
                                   (starts[rank + 1] - starts[rank]) * sizeof(T)});
            }
            const std::vector<Message> of_rank{
                {root_, own.data() + j * space_.rows(), space_.rows() * sizeof(T)}};
            ranks.start_exchange(to_root ? of_rank : of_root, to_root ? of_root : of_rank);
            ranks.finish_exchange();
        }
    }

    std::vector<T> own;

private:
    bool is_root() const {
        return !space_.distribution() ||
               space_.distribution()->own == static_cast<std::size_t>(root_);
    }

    Space space_;
    Index cols_;
    T* whole_;
    Index ld_;
    int root_;
};

}  // namespace
}  // namespace detail

namespace mpi {

template <class T>
void scatter(const T* whole, Index ld, const std::type_identity_t<View<T>>& x, int root) {
    detail::RootTransfer<T> transfer("scatter", x, whole, ld, root);
    if (!x.space().distribution()) return upload(whole, ld, x);
    transfer.run(false);
    upload(transfer.own.data(), x.rows(), x);
}

template <class T>
void gather(const std::type_identity_t<View<const T>>& x, T* whole, Index ld, int root) {
    detail::RootTransfer<T> transfer("gather", x, whole, ld, root);
    if (!x.space().distribution()) return download(x, whole, ld);
    download(x, transfer.own.data(), x.rows());
    transfer.run(true);
}

#define KRYLITH_INSTANTIATE(T)                                   \
    template void scatter(const T*, Index, const View<T>&, int); \
    template void gather(const View<const T>&, T*, Index, int);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace mpi
}  // namespace krylith
