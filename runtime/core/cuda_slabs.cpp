#include "core/cuda_slabs.h"

#include <numeric>

#include "core/cuda_walk.h"

namespace opsmith::core {
namespace {

constexpr int kBlock = OPSMITH_CUDA_BLOCK;
constexpr int kWarpBits = 5;
// A slab has a quarter of the terms, within these bounds. A smaller one is not worth its launches.
constexpr int64_t kLeastSlabBytes = 4 << 20;
constexpr int64_t kMostSlabBytes = 16 << 20;
// These are fixed, so that sums agree from GPU to GPU.
constexpr int64_t kEnoughThreads = 1 << 18;
constexpr int64_t kMostCopies = 2048;
constexpr int64_t kMostCopiedTotals = 1 << 18;
constexpr int64_t kTermsWorthAThread = 16;

bool is_staged(const Work& work, int k) {
  const Operand& operand = work.operands[k];
  return writes(work.op->operands[k]) &&
         (operand.use == Use::kSummed || operand.view->dtype != operand.dtype);
}

// The loops over the totals, and over the terms of each. Operand 0 is the terms.
struct SumLoops {
  Geometry totals, terms;
  int team_bits = 0;

  SumLoops(const opsmith_view& source, const opsmith_view& target) : totals(source), terms(source) {
    for (Geometry* loops : {&totals, &terms}) loops->add(source), loops->add(target);
    for (int dim = 0; dim < totals.ndim; ++dim) {
      (totals.strides[1][dim] == 0 ? totals : terms).shape[dim] = 1;
    }
    for (Geometry* loops : {&totals, &terms}) loops->sort_by(0), loops->collapse();
    // Neighbouring threads read neighbouring terms, unless the totals are too few for that to
    // count.
    const bool lie_together = terms.strides[0][0] == size_of(source.dtype);
    const bool are_few = totals.size() * kMostCopies < kEnoughThreads;
    const int64_t wanted = lie_together ? terms.shape[0]
                           : are_few    ? terms.size() / kTermsWorthAThread
                                        : 1;
    while (team_bits < kWarpBits && 2 << team_bits <= wanted) ++team_bits;
  }

  int64_t useful_copies() const {
    return std::max<int64_t>(
        std::min(kEnoughThreads / totals.size(), terms.size() / kTermsWorthAThread) >> team_bits,
        1);
  }
};

}  // namespace

void CudaRouter::add_terms(const opsmith_view& totals, const opsmith_view& terms,
                           const opsmith_cuda_sums& copies) {
  SumLoops loops(terms, totals);
  opsmith_cuda_sums& sums = launch_.sums = copies;
  sums.team_bits = loops.team_bits;
  sums.copies = static_cast<uint32_t>(std::min<int64_t>(copies.copies, loops.useful_copies()));
  launch_.operands[0].dtype = terms.dtype;
  launch_.operands[1].size = size_of(totals.dtype);
  launch_.threads = kBlock;
  for_each_piece(loops.totals, std::max<int64_t>(limit_ >> sums.team_bits, 1), [&](Geometry& some) {
    describe_loops(launch_.walk, some);
    sums.total_count = divisor_of(some.size());
    launch_.blocks = ceil_divide(some.size() * sums.copies << sums.team_bits, kBlock);
    for_each_piece(loops.terms, limit_, [&](Geometry& piece) {
      describe_loops(launch_.inner, piece);
      launch_.operands[0].data = some.data[0] + (piece.data[0] - terms.data);
      launch_.operands[1].data = some.data[1];
      start(services_.add_terms);
    });
  });
}

bool CudaSlabs::are_needed(const Work& work) {
  for (int k = 0; k < work.op->operand_count; ++k) {
    if (is_staged(work, k)) return true;
  }
  return false;
}

CudaSlabs::CudaSlabs(const Work& work, Host& host, const opsmith_cuda_services& services,
                     void* stream)
    : work_(work),
      host_(host),
      services_(services),
      stream_(stream),
      leader_(work.operands[leading_operand(work)].view),
      slab_(work),
      parts_(work.op->operand_count),
      terms_(work.op->operand_count) {
  cut();
  copy_shape(domain_, *work.domain);
  std::copy_n(sizes_, domain_.ndim, domain_.shape);
  slab_.domain = &domain_;
  for (int k = 0; k < work.op->operand_count; ++k) {
    Operand& operand = slab_.operands[k];
    operand.view = &parts_[k];
    if (!is_staged(work, k)) continue;
    shape_terms(k, terms_[k]);
    terms_[k].data = allocate_bytes(host, element_count(terms_[k]) * size_of(operand.dtype));
    operand = {&terms_[k], operand.dtype, false};
  }
}

// A slab has the whole of the inner dims, a piece of the next, and one place in each of the rest.
void CudaSlabs::cut() {
  const opsmith_view& domain = *work_.domain;
  int64_t bytes = 0, row = 1;
  for (int dim = 0; dim < domain.ndim; ++dim) {
    if (work_.row_dims >> dim & 1) row *= domain.shape[dim];
  }
  for (int k = 0; k < work_.op->operand_count; ++k) {
    if (!is_staged(work_, k)) continue;
    bytes += size_of(work_.operands[k].dtype) * (work_.op->operands[k].per_row ? 1 : row);
  }
  row = std::max<int64_t>(row, 1), bytes = std::max<int64_t>(bytes, 1);
  int64_t room =
      std::clamp(element_count(domain) / row / 4, kLeastSlabBytes / bytes, kMostSlabBytes / bytes);
  room = std::min(room, services_.launch_limit() / row);

  opsmith_view ordered;
  copy_shape(ordered, domain);
  ordered.dtype = OPSMITH_UINT8;
  lay_out_like(ordered, &leader_, 1);
  int dims[OPSMITH_MAX_DIMS];
  std::iota(dims, dims + domain.ndim, 0);
  std::sort(dims, dims + domain.ndim,
            [&](int a, int b) { return ordered.strides[a] < ordered.strides[b]; });
  for (int place = 0; place < domain.ndim; ++place) {
    int64_t& size = sizes_[dims[place]] = domain.shape[dims[place]];
    if (work_.row_dims >> dims[place] & 1) continue;
    if (size <= room) {
      room /= size;
      continue;
    }
    // Even pieces, which start as aligned as the whole.
    size = ceil_divide(size, ceil_divide(size, std::max<int64_t>(room, 1)));
    if (size > kBlock) size = ceil_divide(size, OPSMITH_CUDA_PACK) * OPSMITH_CUDA_PACK;
    room = 1;
  }
}

void CudaSlabs::shape_terms(int k, opsmith_view& terms) const {
  copy_shape(terms, domain_);
  for (int dim = 0; dim < terms.ndim && work_.op->operands[k].per_row; ++dim) {
    if (work_.row_dims >> dim & 1) terms.shape[dim] = 1;
  }
  terms.dtype = work_.operands[k].dtype;
  lay_out_like(terms, &leader_, 1);
}

void CudaSlabs::select(const int64_t* starts) {
  const opsmith_view& whole = *work_.domain;
  for (int dim = 0; dim < whole.ndim; ++dim) {
    domain_.shape[dim] = std::min(sizes_[dim], whole.shape[dim] - starts[dim]);
  }
  for (int k = 0; k < work_.op->operand_count; ++k) {
    opsmith_view& part = parts_[k];
    copy_view(part, *work_.operands[k].view);
    for (int own = 0, dim = whole.ndim - part.ndim; own < part.ndim; ++own, ++dim) {
      if (part.shape[own] == 1) continue;
      part.data += starts[dim] * part.strides[own];
      part.shape[own] = domain_.shape[dim];
    }
    if (is_staged(work_, k)) shape_terms(k, terms_[k]);
  }
}

void CudaSlabs::run(const std::function<void(const Work&)>& launch) {
  const opsmith_view& whole = *work_.domain;
  int64_t starts[OPSMITH_MAX_DIMS] = {};
  for (bool is_done = false; !is_done;) {
    select(starts);
    launch(slab_);
    for (int k = 0; k < work_.op->operand_count; ++k) {
      if (!is_staged(work_, k) || element_count(terms_[k]) == 0) continue;
      work_.operands[k].use == Use::kSummed ? add_terms(k) : router().copy(parts_[k], terms_[k]);
    }
    int dim = whole.ndim - 1;
    for (; dim >= 0 && (starts[dim] += sizes_[dim]) >= whole.shape[dim]; --dim) starts[dim] = 0;
    is_done = dim < 0;
  }
  for (int result = 0; result < work_.op->result_count; ++result) {
    if (copies_[result].data) merge_copies(result);
  }
}

// By copy, and then by total. Where rounding errors are kept, they count as so many more copies.
opsmith_view CudaSlabs::view_of_copies(int result) const {
  const Totals& totals = work_.totals[result];
  opsmith_view view;
  view.data = copies_[result].data;
  view.dtype = OPSMITH_FLOAT64;
  view.ndim = 2;
  view.shape[0] = copies_[result].count * (totals.compensates ? 2 : 1);
  view.shape[1] = element_count(*totals.view);
  lay_out_contiguous(view);
  return view;
}

void CudaSlabs::plan_copies(int result, const opsmith_view& terms, const opsmith_view& part) {
  const Totals& totals = work_.totals[result];
  Copies& copies = copies_[result];
  const int64_t most =
      std::clamp<int64_t>(kMostCopiedTotals / element_count(*totals.view), 1, kMostCopies);
  copies.count = std::min(SumLoops(terms, part).useful_copies(), most);
  if (copies.count == 1 && !totals.compensates) return;
  copies.data = allocate_bytes(host_, element_count(view_of_copies(result)) * sizeof(double));
  router().fill(view_of_copies(result), Element{});
}

void CudaSlabs::add_terms(int k) {
  const int result = work_.op->operands[k].source;
  const Copies& copies = copies_[result];
  opsmith_view& part = parts_[k];
  if (copies.count == 0) plan_copies(result, terms_[k], part);
  opsmith_cuda_sums sums{};
  sums.copies = static_cast<uint32_t>(copies.count);
  if (copies.data) {
    const Totals& totals = work_.totals[result];
    part.data = copies.data + (part.data - totals.view->data);
    sums.copy_stride = view_of_copies(result).strides[0];
    sums.low = totals.compensates ? copies.count * sums.copy_stride : 0;
  }
  router().add_terms(part, terms_[k], sums);
}

void CudaSlabs::merge_copies(int result) {
  const opsmith_view copies = view_of_copies(result);
  opsmith_view totals = copies;
  totals.data = work_.totals[result].view->data;
  totals.shape[0] = 1;
  opsmith_cuda_sums sums{};
  sums.copies = 1;
  router().add_terms(totals, copies, sums);
}

}  // namespace opsmith::core
