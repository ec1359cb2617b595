// How a rowwise call is cut into tiles of rows and chunks of elements, and how each operand reaches
// the kernel. It depends on sizes, strides and dtypes alone, and so do the bits of the result.
#pragma once

#include <opsmith/row_abi.h>

#include <memory>
#include <optional>
#include <vector>

#include "core/backend.h"
#include "core/copy.h"
#include "core/cpu_rowwise_cut.h"

namespace opsmith::core {

// Bit k stands for operand k.
using OperandSet = uint32_t;

constexpr bool contains(OperandSet operands, int operand) { return operands >> operand & 1; }

template <class Visit>
void for_each_operand(OperandSet operands, Visit&& visit) {
  for (; operands; operands &= operands - 1) visit(__builtin_ctz(operands));
}

class RowPlan {
 public:
  // How the kernel sees an operand (see opsmith_row_stream).
  struct Route {
    opsmith_dtype own;       // Of the array.
    opsmith_dtype declared;  // By the op.
    opsmith_dtype streamed;  // It differs from that only for a kernel that widens.
    int64_t start;           // From the array's element 0 to the first in the walk.
    int64_t step;
    int64_t stride;
    // What to prefetch, in bytes further on in the array, or 0.
    int64_t to_next_elements;
    int64_t to_next_tile;
    // If it is staged:
    int64_t buffer;              // In the scratch memory.
    ShortRowKernel short_rows;   // What moves it, if it can.
    int first_copy;              // Else its place in `copies_`, or -1 to move a line at a time.
    int64_t between_whole_rows;  // For a per-row operand of rows that are dealt out in strands.
  };

  // Offsets in a thread's scratch memory, which starts with the body and the buffers.
  struct Scratch {
    int64_t totals;
    int64_t values;
    int64_t partials;
    int64_t kept;
    int64_t size;
  };

  // The plan of an earlier call of this thread with the same layout, or else a new one. It lasts
  // until the thread's next call.
  static const RowPlan& find(const Work& work);

  explicit RowPlan(const Work& work);
  RowPlan(const RowPlan&) = delete;

  // The chunk that only some strands have.
  void find_last_chunk(Cut::Box& chunk) const;

  // Copies a staged operand's part of a chunk, from its array to its buffer or back.
  void move(int operand, char* array, char* buffer, int64_t tile_rows, int64_t chunk_length) const;

  // Adds a summed operand's part of a chunk to its totals.
  void add_terms(int operand, char* totals, const char* buffer, int64_t tile_rows,
                 int64_t chunk_length, const Adder& adder) const;

  const opsmith_row_kernel& kernel;
  OperandSet elements = 0, per_row = 0, outputs = 0, staged = 0, prefetched = 0;
  OperandSet summed = 0, discarded = 0;  // They are staged too.
  OperandSet subscripted = 0;

  // Their data is not used.
  Geometry rows;     // From one row to another.
  Geometry columns;  // Along a row.
  int64_t row_length;
  int64_t element_bytes = 0;  // Of all operands together, but those that are broadcast.
  // With these, `rows` are the strands, and `columns` what all strands have.
  std::optional<opsmith_row_strands> strands;

  bool is_across;
  Cut tiles;
  Cut chunks;
  Route routes[OPSMITH_MAX_OPERANDS];

  int64_t pitch;
  int64_t kept_stride = 0;  // Both are 0 if nothing is kept.
  int64_t kept_chunk_bytes = 0;
  Scratch scratch;

 private:
  // Lines that lie a large power of two apart would share cache sets.
  static int64_t spread(int64_t bytes) { return bytes % 1024 == 0 ? bytes + kCacheLine : bytes; }

  // In cpu_rowwise_walk.cpp.
  void read_operands(const Work& work);
  void order_dims();
  void turn_forwards(Geometry& nest);
  int64_t distance_along(const Geometry& nest, int dim = 0) const;
  void deal_interleaved_rows();
  void deal_pieces_of_rows();

  // In cpu_rowwise_plan.cpp.
  bool interleaves_rows() const { return distance_along(rows) < distance_along(columns); }
  int64_t interleaved_rows() const;
  bool suits_packing() const;
  bool suits_across() const;
  bool is_short(int64_t length) const;
  bool has_pieces() const { return strands && strands->rows == 1; }
  int64_t cut_and_route(int64_t start);
  void cut_along(int64_t most_elements);
  void cut_across(int64_t most_elements);
  int64_t most_rows() const;
  int64_t plan_kept();

  // In cpu_rowwise_routes.cpp.
  int64_t route_operands(int64_t start);
  void plan_copies(int operand);
  std::unique_ptr<PlannedCopy> plan_copy(int operand, int64_t lanes, int64_t lines) const;
  void plan_prefetches(int64_t element_count);
  void copy(int operand, char* array, char* buffer, int64_t lane_count, int64_t line_count) const;
  void copy_between_strands(int operand, char* array, char* buffer) const;

  bool has_rows_in_lanes(int operand) const { return is_across || contains(per_row, operand); }
  const Cut& lanes_of(int operand) const { return has_rows_in_lanes(operand) ? tiles : chunks; }
  const Cut& lines_of(int operand) const { return has_rows_in_lanes(operand) ? chunks : tiles; }
  bool is_ordered() const { return kernel.locates || kernel.reads_positions || subscripted; }

  int leader_ = 0;        // The operand whose layout decides the order of the walk.
  OperandSet large_ = 0;  // Those that are not broadcast.
  std::vector<std::unique_ptr<PlannedCopy>> copies_;
};

}  // namespace opsmith::core
