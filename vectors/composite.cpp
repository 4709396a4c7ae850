#include <krylith/composite.hpp>

#include <algorithm>
#include <set>

#include "vectors/blend.hpp"

namespace krylith {
namespace detail {

/// Remembers the operators that it has met, since several parents may share a part.
struct Tree::Walk {
    std::set<const void*> met{};

    template <Scalar T>
    bool meets(const OperatorImpl<T>& impl) {
        return met.insert(&impl).second;
    }
    template <Scalar T, class Action>
    static void for_parts(const OperatorImpl<T>& impl, const Action& action) {
        const auto* composite = dynamic_cast<const Composite<T>*>(&impl);
        if (composite == nullptr) return;
        for (const Part& part : composite->parts_)
            std::visit([&](const auto& op) { action(part, op.impl()); }, part.op);
    }

    template <Scalar T>
    void refresh(OperatorImpl<T>& impl) {
        if (!meets(impl)) return;
        auto* composite = dynamic_cast<Composite<T>*>(&impl);
        if (composite == nullptr) {
            impl.refresh();
        } else {
            composite->around_refresh([&] {
                for_parts(impl, [&](const Part& /*part*/, auto& child) { refresh(child); });
                composite->refresh_own();
            });
        }
        Inversion& inversion = Handles::inversion(impl);
        inversion.changes_at_set_up = inversion.changes.total();
        if (inversion.inverted == nullptr) return;
        for (const auto flag : {&Inversion::has_null_space, &Inversion::misses_modes,
                                &Inversion::has_old_aggregates}) {
            bool holds = false;
            for_parts(impl, [&](const Part& part, auto& /*child*/) {
                holds = holds || Tree::any(part.op, flag);
            });
            inversion.*flag = holds;
        }
    }

    template <Scalar T>
    static std::size_t own_bytes(const OperatorImpl<T>& impl) {
        const auto* composite = dynamic_cast<const Composite<T>*>(&impl);
        if (composite == nullptr) return impl.stored_bytes();
        std::size_t sum = composite->own_bytes();
        for (const Scratch<T>& scratch : composite->scratches_) sum += scratch.bytes();
        return sum;
    }
    template <Scalar T>
    std::size_t bytes(const OperatorImpl<T>& impl) {
        if (!meets(impl)) return 0;
        std::size_t sum = own_bytes(impl);
        for_parts(impl, [&](const Part& part, const auto& child) {
            if (!part.is_borrowed) sum += bytes(child);
        });
        return sum;
    }

    template <Scalar T, class Action>
    void visit(OperatorImpl<T>& impl, const Action& action) {
        if (!meets(impl)) return;
        action(impl);
        for_parts(impl, [&](const Part& /*part*/, auto& child) { visit(child, action); });
    }

    template <Scalar T>
    std::string describe(OperatorImpl<T>& impl, const std::string& label, const std::string& indent,
                         std::size_t bytes = 0) {
        bytes += own_bytes(impl);
        if (Handles::inversion(impl).stands_for_its_part) {
            std::string tree;
            for_parts(impl, [&](const Part& /*part*/, auto& child) {
                tree = describe(child, label, indent, bytes);
            });
            return tree;
        }
        std::istringstream lines(impl.describe());
        std::string line;
        std::getline(lines, line);
        std::string tree = text(indent, label, line, ", ", impl.range().global_rows(), " x ",
                                impl.domain().global_rows());
        if (!meets(impl)) return tree + ", the same as above\n";
        tree += text(", ", bytes, " bytes\n");
        while (std::getline(lines, line)) tree += text(indent, "  | ", line, "\n");
        for (const std::string& sentence : impl.warnings())
            tree += text(indent, "  | warning: ", sentence, "\n");
        for_parts(impl, [&](const Part& part, auto& child) {
            tree += describe(child, part.name + ": ", indent + "  ");
        });
        return tree;
    }
};

std::string Tree::levels(const AnyOperator& root) {
    const Multilevel* first = nullptr;
    const auto look = [&](const auto& impl) {
        if (first == nullptr) first = dynamic_cast<const Multilevel*>(&impl);
    };
    std::visit([&](const auto& op) { Walk().visit(op.impl(), look); }, root);
    return first != nullptr ? first->describe_levels() : "";
}

std::vector<std::string> Tree::warnings(const AnyOperator& root) {
    std::vector<std::string> all;
    const auto add = [&](const auto& impl) {
        for (const std::string& sentence : impl.warnings()) {
            if (std::ranges::count(all, sentence) == 0) all.push_back(sentence);
        }
    };
    std::visit([&](const auto& op) { Walk().visit(op.impl(), add); }, root);
    return all;
}

bool Tree::any(const AnyOperator& root, bool Inversion::*flag) {
    bool found = false;
    const auto look = [&](auto& impl) { found = found || Handles::inversion(impl).*flag; };
    std::visit([&](const auto& op) { Walk().visit(op.impl(), look); }, root);
    return found;
}

std::vector<AnyOperator> Tree::all(const AnyOperator& root, bool Inversion::*flag) {
    std::vector<AnyOperator> found;
    Walk walk;
    const std::function<void(const AnyOperator&)> look = [&](const AnyOperator& any) {
        const auto look_into = [&](const auto& op) {
            if (!walk.meets(op.impl())) return;
            Walk::for_parts(op.impl(), [&](const Part& part, auto& /*child*/) { look(part.op); });
            if (Handles::inversion(op.impl()).*flag) found.push_back(any);
        };
        std::visit(look_into, any);
    };
    look(root);
    return found;
}

void Tree::refresh(const AnyOperator& root) {
    std::visit([](const auto& op) { Walk().refresh(op.impl()); }, root);
}

std::string Tree::describe(const AnyOperator& root) {
    return std::visit([](const auto& op) { return Walk().describe(op.impl(), "", ""); }, root);
}

}  // namespace detail

static Index revision_of(const detail::Part& part) {
    return std::visit([](const auto& op) { return op.impl().revision(); }, part.op);
}

template <Scalar T>
Index Composite<T>::revision() const {
    Index sum = revision_;
    for (const detail::Part& part : parts_) sum += revision_of(part);
    return sum;
}

template <Scalar T>
Composite<T>::Composite(std::string name, const Space& range, const Space& domain)
    : OperatorImpl<T>(range, domain), name_(std::move(name)) {
    for (const Space* space : {&range, &range, &domain}) scratches_.emplace_back(*space);
}

template <Scalar T>
void Composite<T>::set_part(detail::Part part) {
    std::visit(
        [&](const auto& op) {
            detail::require_device(name_.c_str(), part.name.c_str(), op.device(), this->device());
        },
        part.op);
    const auto same = std::find_if(parts_.begin(), parts_.end(), [&](const detail::Part& other) {
        return other.name == part.name;
    });
    if (same == parts_.end()) {
        parts_.push_back(std::move(part));
    } else {
        revision_ += revision_of(*same);
        *same = std::move(part);
    }
    ++revision_;
}

template <Scalar T>
void Composite<T>::set_hermitian(bool hermitian) {
    if (std::exchange(hermitian_, hermitian) != hermitian) ++revision_;
}

template <Scalar T>
void Composite<T>::prepare_parts(Op op, Index columns) {
    for (const detail::Part& part : parts_)
        std::visit([&](const auto& child) { child.prepare(op, columns); }, part.op);
    for (std::size_t k = 3; k < scratches_.size(); ++k) scratches_[k].reserve(columns);
}

template <Scalar T>
void Composite<T>::prepare(Op op, Index columns) {
    prepare_parts(direction(op), columns);
    prepare_own(direction(op), columns);
    staged_y(direction(op)).reserve(columns);
    if (is_complex<T> && op == Op::transpose) staged_x().reserve(columns);
}

template <Scalar T>
void Composite<T>::apply(const Product<T>& product) {
    using Blending = detail::Blending<T>;
    const Op op = direction(product.op);
    const auto run = [&](const View<const T>& x, const View<T>& y) {
        op == Op::none ? multiply(x, y) : multiply_adjoint(x, y);
    };
    const bool stages_y = !detail::overwrites(product) || product.y.row_stride() != 1;
    const View<T> y = stages_y ? staged_y(op).get(product.x.cols()) : product.y;
    if (is_complex<T> && product.op == Op::transpose) {
        // M^T x is the conjugate of M^H times the conjugate of x.
        const View<T> x = staged_x().get(product.x.cols());
        Blending::blend(1, product.x, 0, x);
        Blending::conjugate(x);
        run(x, y);
        Blending::conjugate(y);
    } else {
        run(product.x, y);
    }
    if (stages_y) Blending::blend(product.alpha, y, product.beta, product.y);
}

template <Scalar T>
void Composite<T>::multiply(const View<const T>& /*x*/, const View<T>& /*y*/) {
    detail::refuse("apply: ", name_, " overrides neither multiply nor apply");
}

template <Scalar T>
void Composite<T>::multiply_adjoint(const View<const T>& /*x*/, const View<T>& /*y*/) {
    detail::refuse("apply: ", name_, " has no transposed product; it needs multiply_adjoint");
}

template <Scalar T>
bool Composite<T>::replayable() const {
    return std::all_of(parts_.begin(), parts_.end(), [](const detail::Part& part) {
        return std::visit([](const auto& op) { return op.impl().replayable(); }, part.op);
    });
}

template <Scalar T>
std::size_t Composite<T>::stored_bytes() const {
    return detail::Tree::Walk().bytes<T>(*this);
}

template <Scalar T>
void Composite<T>::refresh() {
    detail::Tree::Walk().refresh<T>(*this);
}

KRYLITH_INSTANTIATE_CLASS(Composite);

}  // namespace krylith
