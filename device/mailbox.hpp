#pragma once

#include <cstring>
#include <utility>

#include "device/backend.hpp"

namespace krylith::detail {

/// Host memory where a kernel leaves one small result, which is quicker than to copy it back.
template <class Item>
class Mailbox {
    static constexpr std::size_t bytes = 1024;
    static_assert(sizeof(Item) <= bytes);

public:
    /// It borrows the device's own. A signal handler that runs during the wait finds that gone.
    explicit Mailbox(const Device& device) : backend_(Backend::of(device)) {
        backend_.forbid_in_graph("read a value back");
        memory_ = backend_.mailbox ? std::move(backend_.mailbox) : backend_.allocate_mapped(bytes);
    }
    Mailbox(const Mailbox&) = delete;
    Mailbox& operator=(const Mailbox&) = delete;
    ~Mailbox() { backend_.mailbox = std::move(memory_); }

    Item* address() const { return static_cast<Item*>(memory_.get()); }
    /// Waits for the device.
    Item read() const {
        backend_.synchronize();
        Item item;
        std::memcpy(&item, memory_.get(), sizeof item);
        return item;
    }

private:
    Backend& backend_;
    std::shared_ptr<void> memory_;
};

}  // namespace krylith::detail
