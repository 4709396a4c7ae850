#include "device/backend.hpp"

#include <cstring>
#include <new>

#include "device/host/chunks.hpp"
#include "device/host/pages.hpp"

namespace krylith::detail {
namespace {

constexpr std::align_val_t alignment{256};

std::shared_ptr<void> allocate_shared(std::size_t bytes) {
    return {::operator new(bytes, alignment), [](void* p) { ::operator delete(p, alignment); }};
}

/// Calls `work(offset, bytes)` on pieces. One core reaches only a part of the memory's bandwidth.
template <class Work>
void in_pieces(std::size_t bytes, const Work& work) {
    constexpr std::size_t piece = std::size_t{2} << 20;
    const auto task = [&](Index k) { work(k * piece, std::min(piece, bytes - k * piece)); };
    run_on_host(static_cast<Index>((bytes + piece - 1) / piece), task, TaskLength::long_ones);
}

void move_bytes(char* to, const char* from, std::size_t bytes) {
    if (std::less<const char*>()(to, from + bytes) && std::less<const char*>()(from, to + bytes)) {
        std::memmove(to, from, bytes);
    } else {
        in_pieces(bytes, [=](std::size_t at, std::size_t count) {
            std::memcpy(to + at, from + at, count);
        });
    }
}

void copy_lines(const Transfer& transfer) {
    for (std::size_t line = 0; line < transfer.lines; ++line) {
        move_bytes(static_cast<char*>(transfer.to) + line * transfer.to_pitch,
                   static_cast<const char*>(transfer.from) + line * transfer.from_pitch,
                   transfer.bytes);
    }
}

class HostLink final : public Link {
public:
    void copy(Direction /*direction*/, const Transfer& transfer) override { copy_lines(transfer); }
    void copy(const DeviceLines& lines, Direction /*direction*/,
              const LineCopier& copier) override {
        for (std::size_t k = 0; k < lines.lines; ++k) copier(k, 0, lines.bytes, lines.line(k));
    }
};

class HostBackend final : public Backend {
public:
    explicit HostBackend(std::shared_ptr<Allocator> allocator) : allocator_(std::move(allocator)) {}

    std::string name() const override { return "host (" + describe_host_threads() + ")"; }

    void* allocate(std::size_t bytes) override {
        if (allocator_) return allocator_->allocate(bytes, nullptr);
        void* memory = ::operator new(bytes, alignment, std::nothrow);
        if (memory != nullptr) ask_for_huge_pages(memory, bytes);
        return memory;
    }
    void deallocate(void* memory, std::size_t bytes) noexcept override {
        if (allocator_) return allocator_->deallocate(memory, bytes, nullptr);
        ::operator delete(memory, alignment);
    }
    std::shared_ptr<void> allocate_mapped(std::size_t bytes) override {
        auto memory = allocate_shared(bytes);
        std::memset(memory.get(), 0, bytes);
        return memory;
    }
    bool can_reach(const void* /*pointer*/) const override { return true; }

    std::unique_ptr<Link> open_link() override { return std::make_unique<HostLink>(); }
    void upload(const Transfer& transfer) override { copy_lines(transfer); }
    void download(const Transfer& transfer) override { copy_lines(transfer); }
    void copy(void* to, const void* from, std::size_t bytes) override {
        copy_lines({to, from, bytes});
    }
    void clear(void* memory, std::size_t bytes) override {
        in_pieces(bytes, [=](std::size_t at, std::size_t count) {
            std::memset(static_cast<char*>(memory) + at, 0, count);
        });
    }
    ReductionScratch reduction_scratch() const override { return {partials_.get(), nullptr}; }

private:
    std::shared_ptr<Allocator> allocator_;
    std::shared_ptr<void> partials_ = allocate_shared(ReductionScratch::bytes);
};

}  // namespace

std::shared_ptr<Backend> make_host_backend(std::shared_ptr<Allocator> allocator) {
    return std::make_shared<HostBackend>(std::move(allocator));
}

}  // namespace krylith::detail
