#include "lib/ops/tensor/growing.hpp"

#include <atomic>

#include "kernels/memory/own_pages.hpp"
#include "kernels/movement/strided_copy.hpp"
#include "lib/ops/base/device_of.hpp"
#include "lib/ops/base/permutation.hpp"

namespace isonnx::ops {
namespace {

// What owns a growable tensor.
struct Room {
  Tensor block;
  // The bytes that some tensor may be viewing.
  std::size_t taken;

  void operator()(const void* /*elements*/) { block = {}; }
};

struct Bundle {
  std::vector<Tensor> members;

  void operator()(const void* /*elements*/) { members.clear(); }
};

Tensor in_room(const Tensor& block, const Shape& shape) {
  const Room room = {block, Tensor::byte_size(block.type(), shape)};
  return {block.type(), shape, block.bytes(), std::shared_ptr<const void>(block.bytes(), room)};
}

Room* room_of(const Tensor& rows) {
  Room* room = std::get_deleter<Room>(rows.owner());
  return room && room->block.bytes() == rows.bytes() ? room : nullptr;
}

// No tensor unless the rows after `past` are free.
Tensor extended_in_place(const Tensor& past, const Shape& shape) {
  Room* room = room_of(past);
  const std::size_t bytes = Tensor::byte_size(past.type(), shape);
  std::size_t end = past.byte_size();
  if (!room || !room->block.is_writable() || bytes > room->block.byte_size() ||
      !std::atomic_ref(room->taken).compare_exchange_strong(end, bytes))
    return {};
  return {past.type(), shape, past.bytes(), past.owner()};
}

}  // namespace

Tensor growable(const Tensor& rows) {
  // The block counts as const, since others may hold these very elements.
  return in_room({rows.type(), rows.shape(), rows.bytes(), rows.owner()}, rows.shape());
}

Tensor with_room(const Tensor& rows, std::int64_t capacity) {
  Shape shape = rows.shape();
  shape[0] = std::max(shape[0], capacity);
  Tensor block = kernels::on_own_pages(rows.type(), shape);
  if (!block) return rows;
  kernels::keep_pages_small(block);
  std::copy_n(rows.bytes(), rows.byte_size(), block.mutable_bytes());
  return in_room(block, rows.shape());
}

Tensor bundle(std::vector<Tensor> members) {
  Shape shape = members.front().shape();
  for (const Tensor& member : members) shape[0] = std::max(shape[0], member.shape()[0]);
  shape[1] = std::ssize(members);
  static const char somewhere = 0;
  const DataType type = members.front().type();
  return {type, shape, &somewhere, std::shared_ptr<const void>(&somewhere, Bundle{std::move(members)})};
}

const std::vector<Tensor>* members_of(const Tensor& tensor) {
  const Bundle* found = std::get_deleter<Bundle>(tensor.owner());
  return found ? &found->members : nullptr;
}

Tensor first_rows(const Tensor& rows, std::int64_t count) {
  Shape shape = rows.shape();
  shape[0] = count;
  return {rows.type(), std::move(shape), rows.bytes(), rows.owner()};
}

void reclaim_room(const Tensor& rows) {
  if (Room* room = room_of(rows); room && rows.owner().use_count() == 1)
    std::atomic_ref(room->taken).exchange(rows.byte_size());
}

Tensor extended(ComputeContext& context, std::size_t output, const Tensor& past, const Shape& shape) {
  if (Tensor rows = extended_in_place(past, shape)) return rows;
  Shape capacity = shape;
  if (room_of(past) && shape.count() > 0) capacity[0] += shape[0] / 2 + 16;
  Tensor rows = in_room(context.allocate_output(output, past.type(), capacity), shape);
  kernels::copy_bytes(device_of(context), past.bytes(), rows.mutable_bytes(), past.byte_size());
  return rows;
}

Tensor append_rows(ComputeContext& context, std::size_t output, const Tensor& past, std::size_t axis,
                   std::span<const Tensor> parts) {
  Tensor rows = extended(context, output, past, context.output_shape(output));
  std::byte* end = rows.mutable_bytes() + past.byte_size();
  for (const Tensor& part : parts) {
    if (part.count() == 0) continue;
    kernels::transpose(device_of(context), part.bytes(), end, element_size(part.type()), part.shape(),
                       axis_first(axis, part.rank()));
    end += part.byte_size();
  }
  context.set_output(output, rows);
  return rows;
}

Shape axis_first(std::size_t axis, std::size_t rank) {
  Shape perm = Shape::filled(rank, 0);
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin(), perm.begin() + axis, perm.begin() + axis + 1);
  return perm;
}

}  // namespace isonnx::ops
