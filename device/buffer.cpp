#include <krylith/buffer.hpp>

#include <algorithm>

#include <krylith/kernels/array.hpp>

#include "device/backend.hpp"

namespace krylith::detail {

Index checked_product(Index a, Index b) {
    Index product = 0;
    if (__builtin_mul_overflow(a, b, &product)) {
        refuse("a size of ", a, " x ", b, " does not fit in 64 bits");
    }
    return product;
}

Buffer::Buffer(Device device, Index count, std::size_t element_bytes) : device_(std::move(device)) {
    if (count < 0) refuse("a size is ", count, "; expected 0 or more");
    if (count == 0) return;
    const auto bytes =
        static_cast<std::size_t>(checked_product(count, static_cast<Index>(element_bytes)));
    Backend& backend = Backend::of(device_);
    backend.forbid_in_graph("allocate memory");
    data_ = backend.allocate(bytes);
    MemoryUse& use = backend.memory;
    if (data_ == nullptr) {
        throw Error(Error::Kind::out_of_memory,
                    text("out of memory on ", backend.name(), ": asked for ", bytes,
                         " bytes, with ", use.bytes, " in use"));
    }
    bytes_ = bytes;
    number_ = Recording::next_buffer_number();
    use.bytes += bytes;
    use.peak_bytes = std::max(use.peak_bytes, use.bytes);
    ++use.allocations;
}

Buffer::Buffer(Device device, const void* data, std::size_t bytes,
               std::shared_ptr<const void> lender)
    : device_(std::move(device)),
      data_(const_cast<void*>(data)),
      bytes_(bytes),
      lender_(std::move(lender)),
      number_(Recording::next_buffer_number()) {}

void* Buffer::data() const {
    if (Recording* recording = Recording::active(); recording != nullptr && data_ != nullptr) {
        if (!life_) life_ = std::make_shared<char>();
        recording->note_buffer(number_, life_);
    }
    return data_;
}

Buffer::~Buffer() {
    if (data_ == nullptr || is_borrowed()) return;
    Backend& backend = Backend::of(device_);
    backend.deallocate(data_, bytes_);
    backend.memory.bytes -= bytes_;
}

namespace {

/// One long run in place of lines that have no gaps between them.
Transfer joined(const Transfer& transfer) {
    const bool gaps = transfer.to_pitch != transfer.bytes || transfer.from_pitch != transfer.bytes;
    if (gaps && transfer.lines > 1) return transfer;
    return {transfer.to, transfer.from, transfer.bytes * transfer.lines};
}

}  // namespace

void upload(const Device& device, const Transfer& transfer) {
    Backend::of(device).forbid_in_graph("copy from the host");
    if (transfer.bytes * transfer.lines > 0) Backend::of(device).upload(joined(transfer));
}

void download(const Device& device, const Transfer& transfer) {
    Backend::of(device).forbid_in_graph("read a value back");
    if (transfer.bytes * transfer.lines > 0) Backend::of(device).download(joined(transfer));
}

void copy_within(const Device& device, void* to, const void* from, std::size_t bytes) {
    if (bytes > 0) Backend::of(device).copy(to, from, bytes);
}

void clear(const Device& device, void* memory, std::size_t bytes) {
    if (bytes > 0) Backend::of(device).clear(memory, bytes);
}

void require_reachable(const Device& device, const char* argument, const void* pointer) {
    if (pointer == nullptr) refuse(argument, " is a null pointer");
    if (!Backend::of(device).can_reach(pointer)) {
        refuse(argument, " points to memory that ", device.name(),
               " cannot reach; expected that GPU's memory, or managed or pinned memory");
    }
}

}  // namespace krylith::detail

std::shared_ptr<void> krylith::kernels::allocate_mapped(const Device& device, std::size_t bytes) {
    detail::Backend& backend = detail::Backend::of(device);
    backend.forbid_in_graph("allocate memory");
    return backend.allocate_mapped(std::max<std::size_t>(bytes, 1));
}
