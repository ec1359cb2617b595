#include "core/cuda_backend.h"

#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "core/cuda_routes.h"
#include "core/cuda_slabs.h"
#include "core/error.h"
#include "core/fault.h"
#include "core/layout.h"
#include "core/threads.h"

namespace opsmith::core {
namespace {

// All deferred checks on a device share its record 0. A call that waits borrows one of the others.
constexpr int kDeferredRecord = 0;

class BorrowedRecord {
 public:
  BorrowedRecord() {
    const std::lock_guard lock(mutex_);
    if (returned_.empty()) {
      if (unused_ == OPSMITH_CUDA_RECORDS) {
        throw Error(OPSMITH_RUNTIME_ERROR, "too many threads are waiting for GPU checks at once");
      }
      returned_.push_back(unused_++);
    }
    number = returned_.back();
    returned_.pop_back();
  }
  BorrowedRecord(const BorrowedRecord&) = delete;
  ~BorrowedRecord() {
    const std::lock_guard lock(mutex_);
    returned_.push_back(number);
  }

  int number;

 private:
  static inline std::mutex mutex_;
  static inline std::vector<int> returned_;
  static inline int unused_ = kDeferredRecord + 1;
};

// Where deferred checks have run, and whose they were. A graph may be replayed at any time, so
// nothing is ever forgotten, and built libraries are never unloaded.
struct Deferred {
  std::mutex mutex;
  std::set<std::pair<const opsmith_cuda_services*, int>> devices;
  std::map<const opsmith_op*, uint32_t> tags;
  std::vector<const opsmith_op*> ops;  // By tag.
} deferred;

uint32_t note_deferred(const opsmith_cuda_services& services, int device, const opsmith_op& op) {
  const std::lock_guard lock(deferred.mutex);
  deferred.devices.insert({&services, device});
  const auto [entry, added] = deferred.tags.try_emplace(&op, deferred.ops.size());
  if (added) deferred.ops.push_back(&op);
  return entry->second;
}

opsmith_cuda_record* record_at(const opsmith_cuda_services& services, int number) {
  opsmith_cuda_record* records;
  check_cuda(services.find_records(&records));
  return records + number;
}

opsmith_fault fault_in(const opsmith_cuda_record& record) {
  return {record.check, static_cast<int64_t>(record.values[0]),
          static_cast<int64_t>(record.values[1])};
}

opsmith_cuda_record take_deferred_record(const opsmith_cuda_services& services, int device) {
  DeviceSwitch current(services, device);
  opsmith_cuda_record* kept = record_at(services, kDeferredRecord);
  opsmith_cuda_record record;
  check_cuda(services.wait_for_device());
  check_cuda(services.read_record(kept, nullptr, &record));
  if (record.check != 0) {
    check_cuda(services.clear_record(kept, nullptr));
    check_cuda(services.wait_for_device());
  }
  current.finish();
  return record;
}

}  // namespace

DeviceSwitch::DeviceSwitch(const opsmith_cuda_services& services, int device) : services(services) {
  int32_t current;
  check_cuda(services.get_device(&current));
  check_cuda(services.get_context(&former_));
  switched_ = !former_ || current != device;
  if (switched_) check_cuda(services.set_device(device));
}

DeviceSwitch::~DeviceSwitch() {
  if (switched_) services.set_context(former_);
}

void DeviceSwitch::finish() {
  if (std::exchange(switched_, false)) check_cuda(services.set_context(former_));
}

const opsmith_cuda_services& CudaBackend::enter() {
  if (!switch_) switch_.emplace(host_.services(), device_);
  return switch_->services;
}

void CudaBackend::finish() {
  if (switch_) switch_->finish();
}

bool CudaBackend::is_capturing() {
  int32_t capturing;
  check_cuda(enter().is_capturing(stream_, &capturing));
  return capturing;
}

template <class Launch>
opsmith_cuda_record CudaBackend::run_and_wait(const Launch& launch) {
  const opsmith_cuda_services& services = enter();
  const BorrowedRecord borrowed;
  opsmith_cuda_record* kept = record_at(services, borrowed.number);
  check_cuda(services.clear_record(kept, stream_));
  launch({kept, 0});
  opsmith_cuda_record record;
  host_.while_waiting([&] { check_cuda(services.read_record(kept, stream_, &record)); });
  return record;
}

template <class Launch>
opsmith_fault CudaBackend::run(const opsmith_op& op, bool can_fault, const Launch& launch) {
  if (!can_fault) {
    launch({});
  } else if (defers_ || is_capturing()) {
    launch({record_at(enter(), kDeferredRecord), note_deferred(enter(), device_, op)});
  } else {
    return fault_in(run_and_wait(launch));
  }
  return {};
}

template <class Launch>
void CudaBackend::in_slabs(const Work& work, Host& host, const Launch& launch) {
  CudaSlabs::are_needed(work) ? CudaSlabs(work, host, enter(), stream_).run(launch) : launch(work);
}

opsmith_fault CudaBackend::pointwise(const Work& work, Host& host) {
  if (element_count(*work.domain) == 0) return {};
  const opsmith_cuda_kernels& kernels = host_.kernels_of(*work.op).variants[work.variant];
  const auto launch = [&](const opsmith_cuda_outbox& outbox) {
    in_slabs(work, host, [&](const Work& slab) {
      CudaRouter(enter(), stream_, outbox).pointwise(slab, kernels);
    });
  };
  return run(*work.op, kernels.can_fault, launch);
}

opsmith_fault CudaBackend::indexed(const Work& work) {
  const opsmith_cuda_kernels& kernels = host_.kernels_of(*work.op).variants[work.variant];
  const bool in_order = kernels.ordered.launch && host_.is_deterministic();
  const auto launch = [&](const opsmith_cuda_outbox& outbox) {
    CudaRouter(enter(), stream_, outbox).indexed(work, kernels, in_order);
  };
  return run(*work.op, kernels.can_fault && element_count(*work.domain) != 0, launch);
}

opsmith_fault CudaBackend::rowwise(const Work& work, Host& host) {
  for (int dim = 0; dim < work.domain->ndim; ++dim) {
    if (work.domain->shape[dim] == 0 && !(work.row_dims >> dim & 1)) return {};
  }
  const opsmith_cuda_kernels& kernels = host_.kernels_of(*work.op).variants[work.variant];
  const auto launch = [&](const opsmith_cuda_outbox& outbox) {
    in_slabs(work, host, [&](const Work& slab) {
      CudaRouter(enter(), stream_, outbox).rowwise(slab, kernels, host, device_);
    });
  };
  const bool may_fail = kernels.sweeps.checks_data || element_count(*work.domain) == 0;
  return run(*work.op, kernels.can_fault && may_fail, launch);
}

void CudaBackend::dispatch(const opsmith_op& op, int variant, opsmith_dispatch& call) {
  const opsmith_cpu_kernel kernel = host_.kernels_of(op).hand_written[variant];
  enter();
  call.stream = stream_;
  call.parallel_for = [](int64_t count, int64_t grain, auto body, void* state) {
    parallel_for(count, grain, [=](int64_t begin, int64_t end) { body(state, begin, end); });
  };
  host_.while_waiting([&] { kernel(&call); });
}

void CudaBackend::copy(const opsmith_view& target, const opsmith_view& source) {
  if (element_count(target) != 0) CudaRouter(enter(), stream_).copy(target, source);
}

void CudaBackend::fill(const opsmith_view& target, const Element& value) {
  if (element_count(target) != 0) CudaRouter(enter(), stream_).fill(target, value);
}

Range CudaBackend::find_range(const opsmith_view& integers) {
  if (is_capturing()) {
    throw Error(OPSMITH_RUNTIME_ERROR,
                "the result's size depends on data, which cannot be read while a CUDA graph is "
                "being captured; give the size as an argument");
  }
  const opsmith_cuda_record record = run_and_wait([&](const opsmith_cuda_outbox& outbox) {
    CudaRouter(enter(), stream_, outbox).find_range(integers);
  });
  constexpr uint64_t kSign = uint64_t{1} << 63;
  return {static_cast<int64_t>(~record.values[0] ^ kSign),
          static_cast<int64_t>(record.values[1] ^ kSign)};
}

std::optional<Error> take_deferred_error() {
  std::unique_lock lock(deferred.mutex);
  const auto devices = deferred.devices;
  lock.unlock();  // Other threads go on launching while this one waits.
  for (const auto& [services, device] : devices) {
    const opsmith_cuda_record record = take_deferred_record(*services, device);
    if (record.check == 0) continue;
    lock.lock();
    const opsmith_op& op = *deferred.ops[record.tag];
    const Error error = fault_error(op, fault_in(record));
    return Error(error.status(), std::string(op.name) + "(): " + error.what());
  }
  return std::nullopt;
}

}  // namespace opsmith::core
