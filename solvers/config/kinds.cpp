#include "solvers/config/kinds.hpp"

#include <algorithm>
#include <deque>

#include "device/host/process_mutex.hpp"

namespace krylith {
namespace detail {
namespace {

/// Entries are never moved or removed, so references to them stay good.
class Registry {
public:
    static Registry& instance() {
        static Registry registry;
        return registry;
    }

    template <Scalar T>
    void add(const Kind<T>& kind) {
        const KindInfo& info = kind.info();
        const std::lock_guard lock(mutex_);
        Entry* entry = find(info.name);
        if (entry == nullptr) entry = &entries_.emplace_back(Entry{info});
        auto& own = std::get<std::optional<Kind<T>>>(entry->typed);
        if (own) refuse("add_kind: there is a kind '", info.name, "' already");
        if (!std::equal(info.keys.begin(), info.keys.end(), entry->info.keys.begin(),
                        entry->info.keys.end(), [](const KeyInfo& a, const KeyInfo& b) {
                            return a.name == b.name && a.type == b.type;
                        }))
            refuse("add_kind: '", info.name, "' has other keys for another scalar type");
        own = kind;
    }
    template <Scalar T>
    const Kind<T>& typed(const std::string& name) {
        const std::lock_guard lock(mutex_);
        const auto& own = std::get<std::optional<Kind<T>>>(find(name)->typed);
        if (!own) refuse("the kind '", name, "' was added for other scalar types than this one");
        return *own;
    }
    std::vector<const KindInfo*> all() {
        const std::lock_guard lock(mutex_);
        std::vector<const KindInfo*> kinds;
        for (const Entry& entry : entries_) kinds.push_back(&entry.info);
        return kinds;
    }

private:
    struct Entry {
        KindInfo info;
        std::tuple<std::optional<Kind<float>>, std::optional<Kind<double>>,
                   std::optional<Kind<std::complex<float>>>,
                   std::optional<Kind<std::complex<double>>>>
            typed{};
    };

    Registry() {
#define KRYLITH_ADD_OWN(T) \
    for (const Kind<T>& kind : own_kinds<T>()) add(kind);
        KRYLITH_FOR_EACH_SCALAR(KRYLITH_ADD_OWN)
#undef KRYLITH_ADD_OWN
        KindInfo& automatic = find("auto")->info;
        for (const Entry& entry : entries_) {
            for (const KeyInfo& key : entry.info.keys) {
                const bool can_be_chosen = key.options != typeid(GivenOptions);
                if (key.type != KeyInfo::Type::child && can_be_chosen &&
                    automatic.find(key.name) == nullptr)
                    automatic.keys.push_back(key);
            }
        }
    }
    Entry* find(std::string_view name) {
        for (Entry& entry : entries_) {
            if (entry.info.name == name) return &entry;
        }
        return nullptr;
    }

    std::mutex& mutex_ = process_mutex<Registry>();
    std::deque<Entry> entries_;
};

void require_name(const char* what, const std::string& name) {
    if (name.empty() || name.size() > 64 ||
        !std::all_of(name.begin(), name.end(), is_word_character))
        refuse("add_kind: ", what, " is '", name, "'; expected 1 to 64 letters, digits, _ or -");
}

}  // namespace

const KeyInfo* KindInfo::find(std::string_view key) const {
    const auto found = std::ranges::find(keys, key, &KeyInfo::name);
    return found == keys.end() ? nullptr : &*found;
}

std::vector<const KindInfo*> all_kinds() { return Registry::instance().all(); }

const KindInfo& kind_named(std::string_view name) {
    const std::vector<const KindInfo*> kinds = all_kinds();
    const auto found = std::ranges::find(kinds, name, &KindInfo::name);
    if (found != kinds.end()) return **found;
    std::vector<std::string> known(kinds.size());
    std::ranges::transform(kinds, known.begin(), &KindInfo::name);
    refuse_name("the kind", name, known);
}

const KeyInfo& key_named(const KindInfo& kind, std::string_view key) {
    if (const KeyInfo* found = kind.find(key)) return *found;
    if (!kind.is_method && is_method_key(key))
        refuse(kind.name, " has no key '", key,
               "', which belongs to a method; write auto(pc=", kind.name, ", ", key, "=...)");
    if (kind.keys.empty()) refuse(kind.name, " has no key '", key, "'; it has no keys");
    std::vector<std::string> known;
    std::string list;
    for (const KeyInfo& own : kind.keys)
        list += (list.empty() ? "" : ", ") + known.emplace_back(own.name);
    refuse(kind.name, " has no key '", key, "'; expected one of ", list, "; the nearest is '",
           nearest_name(key, known), "'");
}

bool is_method_key(std::string_view key) {
    const KeyInfo* found = kind_named("auto").find(key);
    return found != nullptr &&
           (found->options == typeid(SolveOptions) || found->options == typeid(NestingOptions) ||
            found->options == typeid(SequenceOptions));
}

template <class T>
const Kind<T>& typed_kind(const std::string& name) {
    return Registry::instance().typed<T>(name);
}

}  // namespace detail

template <Scalar T>
Kind<T>::Kind(std::string name, std::string help, Builder build)
    : info_{std::move(name), std::move(help)}, build_(std::move(build)) {}

template <Scalar T>
Kind<T> Kind<T>::method(std::string name, std::string help, MethodBuilder make, bool is_flexible) {
    Kind kind(std::move(name), std::move(help), {});
    kind.make_ = std::move(make);
    kind.info_.is_method = true;
    kind.info_.is_flexible = is_flexible;
    detail::declare_method_keys(kind);
    return kind;
}

template <Scalar T>
Kind<T>& Kind<T>::child(std::string name, std::string by_default, std::string help) {
    info_.keys.push_back({std::move(name), std::move(help), detail::KeyInfo::Type::child,
                          KeyRange{.by_default = std::move(by_default)}});
    return *this;
}

template <Scalar T>
Kind<T>& Kind<T>::input(std::string name, std::string help, InputRole role) {
    info_.roles.emplace(name, role);
    info_.inputs.emplace_back(std::move(name), std::move(help));
    return *this;
}

template <Scalar T>
Kind<T>& Kind<T>::needs(const Needs& needs) {
    info_.needs = needs;
    return *this;
}

template <Scalar T>
Kind<T>& Kind<T>::transform(const Transform& transform) {
    info_.transform = transform;
    return *this;
}

template <Scalar T>
Kind<T>& Kind<T>::exact() {
    info_.is_exact = true;
    return *this;
}

template <class T>
void add_kind(const Kind<T>& kind) {
    const detail::KindInfo& info = kind.info();
    detail::require_name("the name", info.name);
    if (info.transform && (!info.needs.entries || info.is_method))
        detail::refuse("add_kind: '", info.name,
                       "' has a transform, so it must be a preconditioner that needs entries");
    if (info.is_method && !info.inputs.empty())
        detail::refuse("add_kind: the method '", info.name,
                       "' has an input; only preconditioners take inputs");
    for (const detail::KeyInfo& key : info.keys) {
        detail::require_name("a key", key.name);
        if (info.find(key.name) != &key)
            detail::refuse("add_kind: '", info.name, "' has the key ", key.name, " twice");
        if (info.is_method && key.type == detail::KeyInfo::Type::child && key.name != "pc")
            detail::refuse("add_kind: the method '", info.name, "' has the child ", key.name,
                           "; a method has no child but pc");
        // A default names only kinds that came before, so no tree of defaults is endless.
        if (key.type == detail::KeyInfo::Type::child) Config::parse(key.range.by_default);
    }
    detail::Registry::instance().add(kind);
}

#define KRYLITH_INSTANTIATE(T)              \
    template class Kind<T>;                 \
    template void add_kind(const Kind<T>&); \
    template const Kind<T>& detail::typed_kind(const std::string&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
