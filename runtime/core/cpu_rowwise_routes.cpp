// The part of a RowPlan that brings operands to the kernel: in place, or through buffers.
#include <opsmith/scalar.h>

#include <cstring>
#include <utility>

#include "core/cast.h"
#include "core/copy_runs.h"
#include "core/cpu_rowwise_plan.h"

namespace opsmith::core {
namespace {

// Moving a few short lines one by one is quicker than planning a copy.
constexpr int64_t kFewLines = 16;
constexpr int64_t kFewElements = 2048;

constexpr int64_t kBeyondSecondCache = 2 << 20;
constexpr int64_t kLargestPrefetchedTile = 512 << 10;
constexpr int64_t kBytesAhead = 8192;
constexpr int64_t kBytesAlongLines = 1024;
constexpr int64_t kLinesAhead = 8;

// A box has either of two counts of lanes, and of lines.
constexpr int kBoxShapes = 4;

int shape_number(bool has_fewer_lanes, bool has_fewer_lines) {
  return 2 * has_fewer_lanes + has_fewer_lines;
}

void round_floats(char* floats, int64_t count, opsmith_dtype narrow) {
  constexpr int64_t kChunk = 1024, kSize = sizeof(float);
  char rounded[kChunk * kSize];
  for (; count > 0; count -= kChunk, floats += kChunk * kSize) {
    const int64_t length = std::min(count, kChunk);
    convert(rounded, narrow, size_of(narrow), floats, OPSMITH_FLOAT32, kSize, length);
    convert(floats, OPSMITH_FLOAT32, kSize, rounded, narrow, size_of(narrow), length);
  }
}

}  // namespace

// Places buffers from `start` on, and returns where they end. What repeats across lanes is staged
// as one vector, and what repeats across lines as one line.
int64_t RowPlan::route_operands(int64_t start) {
  staged = 0;
  for_each_operand(elements | per_row, [&](int k) {
    const Cut &lanes = lanes_of(k), &lines = lines_of(k);
    Route& route = routes[k];
    const int64_t size = size_of(route.streamed);
    constexpr int64_t kUneven = INT64_MAX;
    const int64_t lane_stride = strands && contains(per_row, k) ? kUneven
                                : lanes.largest() > 1 ? lanes.stride_of(k).value_or(kUneven)
                                                      : size;
    const auto line_stride = lines.stride_of(k);
    const bool is_summed = contains(summed, k);
    route.step = lane_stride == 0 && !is_summed ? 0 : kernel.lanes * size;
    if (route.own == route.declared && route.declared == route.streamed && lane_stride == size &&
        line_stride && !contains(summed | discarded, k)) {
      route.stride = *line_stride;
      return;
    }
    staged |= 1u << k;
    const bool has_lines = contains(elements, k) && (line_stride != 0 || is_summed);
    route.short_rows = nullptr;
    if (line_stride == size && route.own == route.streamed && lines.count() == 1 && !is_summed) {
      route.short_rows =
          copy_kernels().short_row_mover(size, lines.largest(), lane_stride, !contains(outputs, k));
    }
    int64_t line_bytes = (route.step ? lanes.largest() : kernel.lanes) * size;
    if (route.short_rows) line_bytes = round_up(line_bytes, kCacheLine);
    route.stride = has_lines ? spread(line_bytes) : 0;
    route.buffer = start;
    start += round_up(route.stride ? lines.largest() * route.stride : line_bytes, kCacheLine);
  });
  return start;
}

void RowPlan::plan_copies(int k) {
  const Cut &lanes = lanes_of(k), &lines = lines_of(k);
  Route& route = routes[k];
  route.first_copy = -1;
  if (strands || route.short_rows) return;
  const auto step = lanes.stride_of(k), stride = lines.stride_of(k);
  const bool is_small =
      lines.largest() <= kFewLines && (!route.step || rows.size() * row_length < kFewElements);
  if (step && stride && (is_small || !route.stride || lines.largest() == 1)) return;
  route.first_copy = static_cast<int>(copies_.size());
  copies_.resize(copies_.size() + kBoxShapes);
  for (const int64_t lane_count : {lanes.largest(), lanes.least()}) {
    for (const int64_t line_count : {lines.largest(), lines.least()}) {
      const int shape = shape_number(lane_count < lanes.largest(), line_count < lines.largest());
      auto& copy = copies_[route.first_copy + shape];
      if (!copy) copy = plan_copy(k, lane_count, line_count);
    }
  }
}

std::unique_ptr<PlannedCopy> RowPlan::plan_copy(int k, int64_t lanes, int64_t lines) const {
  const Route& route = routes[k];
  opsmith_view array, buffer;
  array.data = buffer.data = nullptr;
  array.dtype = route.own;
  buffer.dtype = route.streamed;
  array.ndim = buffer.ndim = 0;
  int64_t dense = size_of(buffer.dtype);
  const auto add_dim = [&](int64_t size, int64_t stride) {
    array.shape[array.ndim] = buffer.shape[buffer.ndim] = size;
    array.strides[array.ndim++] = stride;
    buffer.strides[buffer.ndim++] = dense;
    dense *= size;
  };
  route.step ? lanes_of(k).for_each_dim(k, lanes, add_dim) : add_dim(kernel.lanes, 0);
  dense = route.stride;
  if (route.stride) lines_of(k).for_each_dim(k, lines, add_dim);

  const bool runs_once = tiles.count() == 1 && chunks.count() == 1;
  const auto use = runs_once ? PlannedCopy::kWhole : PlannedCopy::kTile;
  if (contains(outputs, k)) return std::make_unique<PlannedCopy>(array, buffer, use);
  return std::make_unique<PlannedCopy>(buffer, array, use);
}

void RowPlan::move(int k, char* array, char* buffer, int64_t tile_rows,
                   int64_t chunk_length) const {
  int64_t lane_count = tile_rows, line_count = chunk_length;
  if (!has_rows_in_lanes(k)) std::swap(lane_count, line_count);
  if (strands && contains(per_row, k)) {
    copy_between_strands(k, array, buffer);
  } else {
    copy(k, array, buffer, lane_count, line_count);
  }
  // A kernel that widens must still see only values of the declared dtype.
  const Route& route = routes[k];
  const opsmith_dtype declared = route.declared;
  if (contains(outputs, k) || declared == route.streamed || declared == route.own) return;
  for (int64_t line = 0; line < (route.stride ? line_count : 1); ++line) {
    round_floats(buffer + line * route.stride, route.step ? lane_count : kernel.lanes, declared);
  }
}

void RowPlan::copy(int k, char* array, char* buffer, int64_t lane_count, int64_t line_count) const {
  const Cut &lanes = lanes_of(k), &lines = lines_of(k);
  const Route& route = routes[k];
  const bool is_output = contains(outputs, k);
  if (route.first_copy >= 0) {
    const int shape =
        shape_number(lane_count < lanes.largest(), route.stride && line_count < lines.largest());
    const PlannedCopy& copy = *copies_[route.first_copy + shape];
    return is_output ? copy.run(array, buffer) : copy.run(buffer, array);
  }
  const int64_t size = size_of(route.streamed);
  const int64_t step = *lanes.stride_of(k), stride = *lines.stride_of(k);
  if (route.short_rows) {
    return route.short_rows(buffer, array, {lane_count, int(line_count), step, route.stride});
  }
  if (!route.step) lane_count = kernel.lanes;
  if (!route.stride) line_count = 1;
  if (stride == lane_count * step && route.stride == lane_count * size) {
    lane_count *= std::exchange(line_count, 1);
  }
  if (is_output) {
    copy_rows(array, buffer, {route.own, route.streamed}, {lane_count, step, size},
              {line_count, stride, route.stride});
  } else {
    copy_rows(buffer, array, {route.streamed, route.own}, {lane_count, size, step},
              {line_count, route.stride, stride});
  }
}

// Every strand of a row has that row's value.
void RowPlan::copy_between_strands(int k, char* array, char* buffer) const {
  const Route& route = routes[k];
  const int64_t size = size_of(route.streamed), step = strands->run * size;
  const int64_t between = route.between_whole_rows, period = strands->rows * step;
  if (contains(outputs, k)) {
    return convert(array, route.own, between, buffer, route.streamed, step, strands->rows);
  }
  for (int64_t at = 0; at < step; at += size) {
    convert(buffer + at, route.streamed, step, array, route.own, between, strands->rows);
  }
  for (int64_t n = 1; n < strands->repeats; ++n) std::memcpy(buffer + n * period, buffer, period);
}

void RowPlan::add_terms(int k, char* totals, const char* buffer, int64_t tile_rows,
                        int64_t chunk_length, const Adder& adder) const {
  int64_t lane_count = tile_rows, line_count = chunk_length;
  if (!has_rows_in_lanes(k)) std::swap(lane_count, line_count);
  Nest nest;
  int64_t dense = size_of(routes[k].streamed);
  const auto add_dim = [&](int64_t size, int64_t stride) {
    nest.ndim() == 0 ? nest.push({size, stride, dense}) : nest.extend({size, stride, dense});
    dense *= size;
  };
  lanes_of(k).for_each_dim(k, lane_count, add_dim);
  dense = routes[k].stride;
  if (contains(elements, k)) lines_of(k).for_each_dim(k, line_count, add_dim);
  adder.add(k, totals, buffer, routes[k].streamed, nest);
}

// Memory would stand idle while a tile is worked on, and between the runs of a tile that has gaps.
void RowPlan::plan_prefetches(int64_t element_count) {
  if (element_count < kBeyondSecondCache / element_bytes) return;
  const bool stays_cached =
      !strands && tiles.largest() * row_length <= kLargestPrefetchedTile / element_bytes;
  for_each_operand(large_ & ~outputs, [&](int k) {
    Route& route = routes[k];
    const int64_t size = size_of(route.streamed);
    const auto down = tiles.stride_of(k), along = chunks.stride_of(k);
    const bool has_no_gaps = (along == size && down == size * chunks.largest()) ||
                             (down == size && along == size * tiles.largest());
    if (stays_cached) route.to_next_tile = tiles.step_of(k);
    if (contains(staged, k)) {
      // The kernel's walk through the buffer covers the start of the array's next box, if that is
      // one run. Moving short rows prefetches too, and takes longer than a lone sweep.
      const bool is_one_run = has_no_gaps || (!is_across && along > 0 && along <= 2 * size);
      if (!is_one_run || (route.short_rows && kernel.sweep_count == 1)) return;
      if (!stays_cached) route.to_next_elements = chunks.step_of(k);
    } else if (!has_no_gaps && stays_cached && is_across &&
               tiles.largest() * size >= 2 * kBytesAlongLines) {
      route.to_next_elements = kBytesAlongLines;  // Each line goes on in the next tile.
    } else if (has_no_gaps || !stays_cached) {
      const int64_t line = is_across ? route.stride : 0;
      route.to_next_elements =
          line ? std::max(kLinesAhead, kBytesAhead / std::abs(line)) * line : kBytesAhead;
    }
    prefetched |= 1u << k;
  });
}

}  // namespace opsmith::core
