#include "core/copy_shuffles.h"

#include <cstdlib>
#include <cstring>

namespace opsmith::core {
namespace {

constexpr int kMostRecipes = 12;
// No copy beats the cache, and no plan is quicker to make than this.
constexpr double kLeastCyclesPerByte = 0.06;
constexpr double kLeastPlanningCycles = 2000;

// A quick count for the first vector of a cell: each step that leaves a window opens another.
int64_t fewest_windows(const Nest& cell, const Shuffler& shuffler) {
  int64_t windows = 1, lanes = shuffler.vector_bytes / shuffler.lane_bytes;
  for (const Dim& dim : cell) {
    const int64_t steps = std::clamp<int64_t>(lanes, 1, dim.size);
    if (std::abs(dim.source) >= shuffler.window_bytes) windows *= steps;
    lanes /= steps;
  }
  return windows;
}

}  // namespace

std::optional<ShuffleGather> ShuffleGather::plan(const BoxShape& shape, double rival,
                                                 int64_t bytes) {
  if ((rival - kLeastCyclesPerByte) * bytes < kLeastPlanningCycles) return std::nullopt;
  int64_t alignment = shape.element;
  for (const Dim& dim : shape.largest) alignment |= dim.source;
  Shuffler shufflers[Shuffler::kMost];
  const int count = copy_kernels().shufflers(shufflers);
  int tried_bytes = 0;
  for (int index = 0; index < count; ++index) {
    const Shuffler& shuffler = shufflers[index];
    // Where wide lanes have failed, narrower ones of the same vector would fail too.
    if (alignment % shuffler.lane_bytes != 0 || shuffler.vector_bytes == tried_bytes) continue;
    tried_bytes = shuffler.vector_bytes;
    ShuffleGather gather(shuffler);
    if (gather.choose_cell(shape) && gather.write_recipes(shape, rival, bytes)) return gather;
  }
  return std::nullopt;
}

// A cell is a dense stretch of the target that nearly fills a few vectors.
bool ShuffleGather::choose_cell(const BoxShape& shape) {
  const Nest& box = shape.largest;
  const int64_t vector = shuffler_.vector_bytes;
  int64_t bytes = shape.element;
  for (along_ = 0; along_ < box.ndim() - 1; ++along_) {
    const Dim& dim = box[along_];
    if (dim.target != bytes || !shape.is_fixed(along_)) break;
    if (bytes * dim.size > (along_ == 0 ? 4 : kMostRecipes) * vector) break;
    bytes *= dim.size;
  }
  const int64_t most = box[along_].target == bytes ? shape.least_sizes[along_] : 1;
  // No window may be longer than the stretch of the source that a cell reads.
  int64_t span = shape.element;
  for (int index = 0; index < along_; ++index)
    span += (box[index].size - 1) * std::abs(box[index].source);
  double best = 0;
  for (int64_t vectors = 1; vectors <= kMostRecipes && best < 0.9; ++vectors) {
    const int64_t cell = std::min(most, vectors * vector / bytes);
    const double filled = double(cell * bytes) / (vectors * vector);
    const bool holds_window =
        span + (cell - 1) * std::abs(box[along_].source) >= shuffler_.window_bytes;
    if (cell * bytes >= vector && holds_window && filled > best) best = filled, cell_ = cell;
  }
  const bool lone_fits = 5 * (vector % bytes) <= vector && most >= 16 * cell_;
  if (lone_fits && cell_ * bytes > vector) lone_step_ = vector / bytes;
  return best > 0;
}

bool ShuffleGather::write_recipes(const BoxShape& shape, double rival, int64_t bytes) {
  const Nest& box = shape.largest;
  const int width = shuffler_.lane_bytes;
  Nest cell;
  cell.push({shape.element / width, width, width});
  for (int index = 0; index <= along_; ++index) cell.push(box[index]);
  cell[along_ + 1].size = cell_;
  if (fewest_windows(cell, shuffler_) > Recipe::kMaxWindows) return false;
  int64_t least = 0, greatest = 0;
  for (const Dim& dim : cell) (dim.source < 0 ? least : greatest) += (dim.size - 1) * dim.source;

  const std::vector<int64_t> lane_sources = cell.offsets(&Dim::source);
  const int64_t lanes = shuffler_.vector_bytes / width, total = lane_sources.size();
  const int64_t count = divide_up(total, lanes);
  const double repeats = divide_up(box[along_].size, cell_);
  const double vectors_per_byte = count * repeats * cell_ / (box[along_].size * total * width);
  recipes_.reserve(count);
  int windows = 0;
  for (int64_t next = 0; next < total; next += lanes) {
    const int64_t first = std::min(next, total - lanes);
    Recipe& recipe = recipes_.emplace_back();
    recipe.target = first * width;
    if (!write_recipe(&lane_sources[first], least, greatest, recipe)) return false;

    // The recipes so far stand for the rest, so that a hopeless plan is dropped early.
    windows += recipe.window_count;
    const double mean_windows = double(windows) / recipes_.size();
    const double per_vector =
        1 + 3 / repeats + mean_windows * (0.5 + shuffler_.window_bytes / 80.0);
    const double planning = 5.0 * lanes * mean_windows * (count - recipes_.size());
    if (per_vector * vectors_per_byte + planning / bytes >= rival) return false;
  }
  return true;
}

// Covers the lanes' sources with windows, from the lowest up. No window leaves the span of the
// cell's own sources, from `least` to `greatest`, so none can leave the array.
bool ShuffleGather::write_recipe(const int64_t* lane_sources, int64_t least, int64_t greatest,
                                 Recipe& recipe) const {
  const int width = shuffler_.lane_bytes, lanes = shuffler_.vector_bytes / width;
  const int64_t window_bytes = shuffler_.window_bytes,
                last_window = greatest + width - window_bytes;
  if (last_window < least) return false;
  const int to_lanes = width / 2;  // The logarithm of 1, 2 or 4.
  std::memset(recipe.picks, -1, sizeof(recipe.picks));
  recipe.window_count = 0;
  for (int64_t lowest = *std::min_element(lane_sources, lane_sources + lanes);
       lowest <= greatest;) {
    if (recipe.window_count == Recipe::kMaxWindows) return false;
    const int64_t window = std::min(lowest, last_window);
    char* const picks = recipe.picks[recipe.window_count];
    recipe.windows[recipe.window_count++] = window;
    int64_t beyond = greatest + 1;
    for (int lane = 0; lane < lanes; ++lane) {
      const int64_t offset = lane_sources[lane] - window;
      if (offset >= window_bytes) {
        beyond = std::min(beyond, lane_sources[lane]);
      } else if (offset >= 0) {
        // Only a lane's lowest bits and its sign are read.
        picks[lane * width + width - 1] = 0;
        picks[lane * width] = char(offset >> to_lanes);
      }
    }
    lowest = beyond;
  }
  return true;
}

void ShuffleGather::run(char* target, const char* source, const Nest& box, Ahead ahead) const {
  Nest outer;
  for (int index = along_ + 1; index < box.ndim(); ++index) outer.extend(box[index]);
  const Dim along = box[along_], batch = outer.dim_or_unit(0);
  // One pass is quicker than one for each recipe. It leaves only the last cell to the others.
  const int64_t start = lone_step_ ? along.size - cell_ : 0;
  const Dim rest{along.size - start, along.target, along.source};
  outer.for_each(1, [&](int64_t to, int64_t from) {
    if (lone_step_) {
      shuffler_.run(target + to, source + from, recipes_[0],
                    {along, lone_step_, cell_, batch, ahead, 0});
    }
    to += start * along.target, from += start * along.source;
    int pass = 0;
    for (const Recipe& recipe : recipes_) {
      shuffler_.run(target + to, source + from, recipe, {rest, cell_, cell_, batch, ahead, pass++});
    }
  });
}

}  // namespace opsmith::core
