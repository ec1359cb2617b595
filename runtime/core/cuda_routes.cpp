#include "core/cuda_routes.h"

#include <opsmith/scalar.h>

#include <cstring>
#include <string>

#include "core/cuda_walk.h"
#include "core/error.h"
#include "core/layout.h"

namespace opsmith::core {
namespace {

constexpr int kPack = OPSMITH_CUDA_PACK;
constexpr int kBlock = OPSMITH_CUDA_BLOCK;
// Memory is fetched in sectors. Elements that share none gain nothing from being read together.
constexpr int kSector = 32;
// Below this many elements, a second launch for a ragged end costs more than narrow accesses do.
constexpr int64_t kWorthTwoLaunches = 1 << 18;

// Whether operand `k` starts at a multiple of `bytes`, and stays at one along every dim but those
// in the bit set `exempt`.
bool is_aligned(const Geometry& geometry, int k, int bytes, uint64_t exempt = 0) {
  uint64_t offsets = reinterpret_cast<uintptr_t>(geometry.data[k]);
  for (int dim = 0; dim < geometry.ndim; ++dim) {
    if (!(exempt >> dim & 1)) offsets |= geometry.strides[k][dim];
  }
  return offsets % bytes == 0;
}

// The dim other than 0 along which operand `k` lies in memory, or 0.
int transposed_dim(const Geometry& geometry, int k) {
  int best = 0;
  int64_t least = std::min<int64_t>(std::abs(geometry.strides[k][0]), kSector);
  for (int dim = 1; dim < geometry.ndim; ++dim) {
    const int64_t stride = std::abs(geometry.strides[k][dim]);
    if (stride != 0 && stride < least) least = stride, best = dim;
  }
  return best;
}

void put_in_order(Geometry& geometry, int leader) {
  geometry.sort_by(leader);
  geometry.collapse();
}

// Moves `dim` next to the innermost, and keeps the order of the others.
void make_second(Geometry& geometry, int dim) {
  for (; dim > 1; --dim) geometry.swap_dims(dim, dim - 1);
}

}  // namespace

void check_cuda(opsmith_cuda_error error) {
  if (error) throw Error(OPSMITH_RUNTIME_ERROR, std::string("CUDA failed: ") + error);
}

void check_axes(int count) {
  if (count <= OPSMITH_CUDA_MAX_AXES) return;
  throw Error(OPSMITH_VALUE_ERROR, "a GPU kernel subscripts at most " +
                                       std::to_string(OPSMITH_CUDA_MAX_AXES) + " dims in all");
}

uint64_t bits_of(const char* element, int size) {
  uint64_t bits = 0;
  std::memcpy(&bits, element, size);
  return bits;
}

char* allocate_bytes(Host& host, int64_t bytes) {
  opsmith_view view;
  view.dtype = OPSMITH_UINT8;
  view.ndim = 1;
  view.shape[0] = bytes;
  host.allocate(view, {Allocation::kTemporary, lay_out_contiguous(view), true, true, false});
  return view.data;
}

int first_output(const opsmith_op& op) {
  return static_cast<int>(std::find_if(op.operands, op.operands + op.operand_count - 1, writes) -
                          op.operands);
}

int largest_operand(const Geometry& geometry, const opsmith_op& op,
                    bool (*wanted)(const opsmith_operand&)) {
  int largest = 0;
  std::pair<double, bool> most{};
  for (int k = 0; k < op.operand_count; ++k) {
    const opsmith_operand& operand = op.operands[k];
    if (operand.role == OPSMITH_COORDINATE || !wanted(operand)) continue;
    std::pair<double, bool> size{1, writes(operand)};
    for (int dim = 0; dim < geometry.ndim; ++dim) {
      if (geometry.strides[k][dim] != 0) size.first *= static_cast<double>(geometry.shape[dim]);
    }
    if (size > most) most = size, largest = k;
  }
  return largest;
}

CudaRouter::CudaRouter(const opsmith_cuda_services& services, void* stream,
                       const opsmith_cuda_outbox& outbox)
    : services_(services), limit_(services.launch_limit()) {
  launch_.stream = stream;
  launch_.outbox = outbox;
}

void CudaRouter::add(Geometry& geometry, const Operand& operand, int rank) {
  const opsmith_view& view = *operand.view;
  opsmith_cuda_operand& added = launch_.operands[geometry.operand_count];
  added.dtype = view.dtype;
  added.size = size_of(view.dtype);
  added.declared = operand.dtype;
  added.mode = operand.immediate ? OPSMITH_CUDA_IMMEDIATE : OPSMITH_CUDA_PLAIN;
  if (operand.use == Use::kDiscarded) added.mode = OPSMITH_CUDA_DISCARDED;
  geometry.add(view, rank);
  if (operand.immediate) {
    added.value = bits_of(view.data, added.size);
    return;
  }
  // A misaligned access would leave the whole context unusable.
  uint64_t offsets = reinterpret_cast<uintptr_t>(view.data);
  for (int dim = 0; dim < view.ndim; ++dim) offsets |= view.shape[dim] > 1 ? view.strides[dim] : 0;
  if (offsets % added.size != 0) {
    throw Error(OPSMITH_VALUE_ERROR,
                "a GPU array's address and strides must be multiples of its element size, " +
                    std::to_string(added.size));
  }
}

void CudaRouter::start(const opsmith_cuda_kernel& kernel) { check_cuda(kernel.launch(&launch_)); }

// ---- Pointwise ----------------------------------------------------------------------------------

void CudaRouter::pointwise(const Work& work, const opsmith_cuda_kernels& kernels) {
  const int inputs = first_output(*work.op);
  launch_.arguments = work.arguments;
  Geometry geometry(*work.domain);
  bool converts = false;
  for (int k = 0; k < work.op->operand_count; ++k) {
    const Operand& operand = work.operands[k];
    add(geometry, operand, operand.view->ndim);
    converts |= !operand.immediate && operand.view->dtype != operand.dtype;
  }
  put_in_order(geometry, leading_operand(work));
  for_each_piece(geometry, limit_, [&](Geometry& piece) {
    if (converts || !map_packs(piece, kernels, inputs)) map_elements(piece, kernels.narrow, inputs);
  });
}

// Runs the wide kernel, if every operand's rows are whole aligned packs or one repeated element.
bool CudaRouter::map_packs(Geometry& piece, const opsmith_cuda_kernels& kernels, int inputs) {
  const int width = kernels.wide.width;
  const int64_t ragged = piece.shape[0] % width;
  if (ragged != 0 && (piece.ndim > 1 || piece.shape[0] < kWorthTwoLaunches)) return false;

  for (int k = 0; k < piece.operand_count; ++k) {
    opsmith_cuda_operand& operand = launch_.operands[k];
    if (operand.mode == OPSMITH_CUDA_DISCARDED) continue;
    const bool repeats = piece.strides[k][0] == 0;
    if (repeats && (k >= inputs || inputs == 1)) return false;
    if (operand.mode == OPSMITH_CUDA_IMMEDIATE) continue;
    const bool packs =
        piece.strides[k][0] == operand.size && is_aligned(piece, k, width * operand.size, 0b1);
    if (!(repeats || packs)) return false;
    operand.mode = repeats ? OPSMITH_CUDA_REPEATED : OPSMITH_CUDA_PLAIN;
  }

  const auto run_packs = [&](Geometry& packs) {
    packs.shape[0] /= width;
    for (int k = 0; k < packs.operand_count; ++k) packs.strides[k][0] *= width;
    walk_by_threads(launch_, packs, kernels.wide.items);
    start(kernels.wide);
  };
  if (ragged == 0) {
    run_packs(piece);
    return true;
  }
  Geometry end = piece;
  end.shape[0] = ragged;
  for (int k = 0; k < end.operand_count; ++k) {
    end.data[k] += (piece.shape[0] - ragged) * end.strides[k][0];
  }
  run_packs(piece);
  map_elements(end, kernels.narrow, inputs);
  return true;
}

// Runs the narrow kernel, on tiles if an input is transposed and the tiles would be full enough.
void CudaRouter::map_elements(Geometry& piece, const opsmith_cuda_kernel& kernel, int inputs) {
  int across = 0;
  for (int k = 0; k < inputs && across == 0; ++k) across = transposed_dim(piece, k);
  if (4 * piece.shape[0] * piece.shape[across] < kBlock * kernel.items) across = 0;

  for (int k = 0; k < inputs; ++k) {
    uint8_t& mode = launch_.operands[k].mode;
    if (mode == OPSMITH_CUDA_IMMEDIATE) continue;
    mode = across && transposed_dim(piece, k) == across ? OPSMITH_CUDA_ACROSS : OPSMITH_CUDA_PLAIN;
  }
  if (across) {
    make_second(piece, across);
    walk_by_element_tiles(launch_, piece, kernel.items);
  } else {
    walk_by_threads(launch_, piece, kernel.items);
  }
  start(kernel);
}

// ---- Copies and fills ---------------------------------------------------------------------------

void CudaRouter::copy(const opsmith_view& target, const opsmith_view& source) {
  Geometry geometry(target);
  add(geometry, {&source, target.dtype, false}, source.ndim);
  add(geometry, {&target, target.dtype, false}, target.ndim);
  put_in_order(geometry, 1);
  const bool casts = source.dtype != target.dtype;
  if (!casts) merge_elements(geometry);

  const auto dtype = [&](int k) { return static_cast<opsmith_dtype>(launch_.operands[k].dtype); };
  const opsmith_cuda_kernels& kernels = *services_.copies(dtype(1), dtype(0));
  for_each_piece(geometry, limit_, [&](Geometry& piece) {
    if (map_packs(piece, kernels, 1) || (!casts && transpose_packs(piece))) return;
    map_elements(piece, kernels.narrow, 1);
  });
}

// Takes neighbours that move together as one larger element, which may turn short rows into a
// transposition.
void CudaRouter::merge_elements(Geometry& geometry) {
  const int size = launch_.operands[0].size;
  if (geometry.strides[0][0] != size || geometry.strides[1][0] != size) return;
  const int64_t row = geometry.shape[0] * size;
  for (const opsmith_dtype merged : {OPSMITH_INT64, OPSMITH_INT32, OPSMITH_INT16}) {
    const int bytes = size_of(merged);
    if (bytes <= size) return;
    if (row % bytes || !is_aligned(geometry, 0, bytes, 0b1) ||
        !is_aligned(geometry, 1, bytes, 0b1)) {
      continue;
    }
    geometry.shape[0] = row / bytes;
    for (int k = 0; k < 2; ++k) {
      geometry.strides[k][0] = launch_.operands[k].size = bytes;
      launch_.operands[k].dtype = launch_.operands[k].declared = merged;
    }
    return geometry.collapse();
  }
}

// Runs a transposition that makes only 16-byte accesses, if the layout allows one.
bool CudaRouter::transpose_packs(Geometry& piece) {
  const int size = launch_.operands[0].size, width = kPack / size;
  const int across = transposed_dim(piece, 0);
  if (across == 0 || piece.strides[0][across] != size || piece.strides[1][0] != size) return false;
  make_second(piece, across);
  const opsmith_cuda_movers& movers = *services_.movers(size);

  // Operand k lies along dim 1 - k. It is interleaved if it goes straight on along dim k.
  for (int k = 0; k < 2; ++k) {
    const int64_t channels = piece.shape[1 - k], pixels = piece.shape[k];
    if (channels > OPSMITH_CUDA_MAX_CHANNELS || piece.strides[k][k] != channels * size ||
        pixels % width != 0 || 4 * pixels < kBlock * width || !is_aligned(piece, k, kPack, 0b11) ||
        !is_aligned(piece, 1 - k, kPack, 1 << k)) {
      continue;
    }
    if (k == 0) piece.swap_dims(0, 1);
    walk_by_tiles(launch_, piece, static_cast<int>(channels), kBlock * width, kBlock);
    start((k == 0 ? movers.to_planes : movers.from_planes)[channels - 2]);
    return true;
  }

  const int side = movers.square.items * width;
  for (int k = 0; k < 2; ++k) {
    const int64_t length = piece.shape[1 - k];
    if (length % width != 0 || 2 * length < side || !is_aligned(piece, k, kPack, 1 << (1 - k))) {
      return false;
    }
  }
  walk_by_tiles(launch_, piece, side, side, movers.square.items * movers.square.items);
  start(movers.square);
  return true;
}

void CudaRouter::fill(const opsmith_view& target, const Element& value) {
  const int size = size_of(target.dtype);
  opsmith_argument argument{};
  argument.integer = static_cast<int64_t>(bits_of(value.bytes, size));
  launch_.arguments = &argument;
  Geometry geometry(target);
  add(geometry, {&target, target.dtype, false}, target.ndim);
  put_in_order(geometry, 0);
  const opsmith_cuda_kernels& kernels = services_.movers(size)->fill;
  for_each_piece(geometry, limit_, [&](Geometry& piece) {
    if (!map_packs(piece, kernels, 0)) map_elements(piece, kernels.narrow, 0);
  });
  launch_.arguments = nullptr;
}

void CudaRouter::find_range(const opsmith_view& integers) {
  Geometry geometry(integers);
  add(geometry, {&integers, OPSMITH_INT64, false}, integers.ndim);
  put_in_order(geometry, 0);
  for_each_piece(geometry, limit_, [&](Geometry& piece) {
    walk_by_threads(launch_, piece, services_.find_range.items);
    start(services_.find_range);
  });
}

}  // namespace opsmith::core
