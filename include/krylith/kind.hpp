#pragma once

#include <limits>
#include <typeindex>

#include <krylith/matrix.hpp>
#include <krylith/solve.hpp>

// A kind is a name in a `Config`, with its keys and its builder. The library's own are declared
// the same way, in solvers/config/table.cpp.
namespace krylith {

/// What a kind asks of its matrix.
struct Needs {
    /// A square `Matrix`, and not just products. Over MPI the kind then acts on each rank's block.
    bool entries = false;
    /// The diagonal of one. Over MPI the kind acts on the whole matrix, also if it needs `entries`.
    bool diagonal = false;
    /// These two are stated in the help. It is the builder that checks them, where it can.
    bool hermitian = false, definite = false;
};

/// What a kind wants done to its matrix before the builder sees it. The vectors and the inputs are
/// transformed to match, so the result still serves the caller's matrix.
struct Transform {
    /// Each empty row gets an entry on the diagonal.
    bool regularize = false;
    /// A matrix with a negative diagonal is negated.
    bool positive = false;
    /// Rows and columns are scaled alike, by powers of two, so that the diagonal is near 1.
    bool equilibrate = false;
};

/// How an input changes with a transformed matrix.
enum class InputRole {
    /// It stays as it is.
    other,
    /// Vectors in the units and the order of x, of which only the directions count.
    unknowns,
    /// A matrix that is multiplied by any factor that A is.
    like_matrix
};

/// The values that a key takes.
struct KeyRange {
    double least = 0, most = std::numeric_limits<double>::infinity();
    bool excludes_least = false;
    /// The default in words, for a member that is a `std::optional`.
    std::string by_default{};
};

namespace detail {

struct Effort;
struct Sizes;
/// How the kinds that `auto` chooses among count their work.
using EffortFunction = Effort (*)(const Sizes&, const Config&);

struct KeyInfo {
    enum class Type { flag, whole, real, word, child };

    std::string name, help;
    Type type;
    KeyRange range{};
    /// The choices of a word; with none, it is any name.
    std::vector<std::string> words{};
    /// The struct that holds the value, and the ways into and out of its member.
    std::type_index options = typeid(void);
    std::function<void(void* options, const Config::Value&)> write{};
    std::function<std::optional<Config::Value>(const void* options)> read{};
    std::optional<Config::Value> initial{};
};

struct KindInfo {
    std::string name, help;
    std::vector<KeyInfo> keys{};
    /// Pairs of a name and its help.
    std::vector<std::pair<std::string, std::string>> inputs{};
    std::map<std::string, InputRole> roles{};
    Needs needs{};
    std::optional<Transform> transform{};
    EffortFunction effort = nullptr;
    bool is_method = false, is_flexible = false, is_exact = false;

    /// Null for a key that it lacks.
    const KeyInfo* find(std::string_view key) const;
};

/// In the order in which they were added.
std::vector<const KindInfo*> all_kinds();
const KindInfo& kind_named(std::string_view name);
/// Whether it is an inverse by factors, without a method around it.
inline bool is_factorization(const Config& config) {
    return kind_named(config.kind()).is_exact && !kind_named(config.kind()).is_method;
}

template <class Member>
struct Unwrapped {
    using type = Member;
};
template <class Member>
struct Unwrapped<std::optional<Member>> : Unwrapped<Member> {};

/// The alternative of `Config::Value` that holds such a member.
template <class Plain>
using ValueFor = std::conditional_t<std::same_as<Plain, bool> || std::same_as<Plain, std::string>,
                                    Plain, std::conditional_t<std::integral<Plain>, Index, double>>;

}  // namespace detail

/// What a kind's builder is given: the operator to approximate the inverse of, and its config.
template <Scalar T>
class BuildContext {
public:
    BuildContext(Operator<T> A, Config config, const Inputs& inputs);

    const Operator<T>& op() const { return A_; }
    /// For a kind that needs `entries`.
    Matrix<T> matrix() const;
    const Config& config() const { return config_; }
    const Inputs& inputs() const { return inputs_; }

    /// The struct's defaults, with each of its keys that the config gives.
    template <class Options>
    Options options() const {
        Options options{};
        write_options(typeid(Options), &options);
        return options;
    }
    /// Builds a child, on the same operator or on another.
    Operator<T> child(std::string_view key) const { return child(key, A_); }
    Operator<T> child(std::string_view key, const Operator<T>& other) const;

    /// Each is empty if that input was not given, and refuses one of another sort. Vectors have a
    /// row for each of the operator's, and come in its scalar type and on its device.
    std::optional<MultiVector<T>> input_vectors(const std::string& name) const;
    std::optional<Operator<T>> input_operator(const std::string& name) const;
    std::optional<std::vector<Index>> input_labels(const std::string& name) const;

private:
    void write_options(std::type_index type, void* options) const;

    Operator<T> A_;
    Config config_;
    const Inputs& inputs_;
};

/// Declares a kind for one scalar type. `add_kind` then makes it known to every `Config`.
template <Scalar T>
class Kind {
public:
    using Builder = std::function<Operator<T>(const BuildContext<T>&)>;
    using MethodBuilder = std::function<Solver<T>(
        const Operator<T>& A, const std::optional<Operator<T>>& M, const SolveOptions& options)>;

    /// A preconditioner.
    Kind(std::string name, std::string help, Builder build);
    /// A Krylov method, which has `pc` and the keys that all methods share. A flexible one takes a
    /// preconditioner that varies.
    static Kind method(std::string name, std::string help, MethodBuilder make,
                       bool is_flexible = false);

    /// A key for a member that is a `bool`, a number, a `std::string`, or an optional one.
    template <class Options, class Member>
    Kind& key(std::string name, Member Options::*member, std::string help, KeyRange range = {}) {
        using Plain = typename detail::Unwrapped<Member>::type;
        using Held = detail::ValueFor<Plain>;
        using enum detail::KeyInfo::Type;
        if constexpr (std::integral<Plain>)
            range.most =
                std::min(range.most, static_cast<double>(std::numeric_limits<Plain>::max()));
        const auto type = std::same_as<Held, bool>     ? flag
                          : std::same_as<Held, Index>  ? whole
                          : std::same_as<Held, double> ? real
                                                       : word;
        return add<Options>(
            {std::move(name), std::move(help), type, std::move(range)},
            [=](Options& options, const Config::Value& value) {
                options.*member = static_cast<Plain>(std::get<Held>(value));
            },
            [=](const Options& options) -> std::optional<Config::Value> {
                const std::optional<Plain> own = options.*member;
                if (!own) return std::nullopt;
                return static_cast<Held>(*own);
            });
    }
    /// A key for an enumeration, with a word for each of its values from 0 on.
    template <class Options, class Enum>
    requires std::is_enum_v<Enum> Kind& key(std::string name, Enum Options::*member,
                                            const std::vector<std::string>& words,
                                            std::string help) {
        detail::KeyInfo info{std::move(name), std::move(help), detail::KeyInfo::Type::word};
        info.words = words;
        return add<Options>(
            std::move(info),
            [=](Options& options, const Config::Value& value) {
                for (std::size_t k = 0; k < words.size(); ++k) {
                    if (words[k] == std::get<std::string>(value))
                        options.*member = static_cast<Enum>(k);
                }
            },
            [=](const Options& options) -> std::optional<Config::Value> {
                return words.at(static_cast<std::size_t>(options.*member));
            });
    }
    /// A key whose value is a config. In the text, the first child may go without its key.
    Kind& child(std::string name, std::string by_default, std::string help);
    /// Declares an input that the builder reads, so that it does not count as unused.
    Kind& input(std::string name, std::string help, InputRole role = InputRole::other);
    Kind& needs(const Needs& needs);
    /// For a kind that needs `entries`. Before each `refresh()` of what the builder made, its
    /// matrix gets the new values, transformed. If the pattern has changed, or that refresh throws
    /// an `Error`, the builder is called again.
    Kind& transform(const Transform& transform);
    /// Says that it is the inverse up to rounding, so that `auto` only refines and confirms x.
    Kind& exact();

    Kind& effort(detail::EffortFunction count) {
        info_.effort = count;
        return *this;
    }
    const detail::KindInfo& info() const { return info_; }
    const Builder& builder() const { return build_; }
    const MethodBuilder& method_builder() const { return make_; }

private:
    template <class Options, class Write, class Read>
    Kind& add(detail::KeyInfo key, Write write, Read read) {
        key.options = typeid(Options);
        key.initial = read(Options{});
        key.write = [write](void* options, const Config::Value& value) {
            write(*static_cast<Options*>(options), value);
        };
        key.read = [read](const void* options) {
            return read(*static_cast<const Options*>(options));
        };
        info_.keys.push_back(std::move(key));
        return *this;
    }

    detail::KindInfo info_;
    Builder build_;
    MethodBuilder make_;
};

/// For the rest of the process, and on every rank. A name is added once for each scalar type, with
/// the same keys each time.
template <class T>
void add_kind(const Kind<T>& kind);

namespace detail {
/// Refuses a kind that was added for other scalar types only.
template <class T>
const Kind<T>& typed_kind(const std::string& name);
}  // namespace detail

}  // namespace krylith
