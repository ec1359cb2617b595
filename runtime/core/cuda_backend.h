// The back end that launches on one stream of one GPU. It needs no CUDA toolkit to build.
#pragma once

#include <opsmith/cuda_abi.h>

#include <functional>
#include <optional>
#include <string>

#include "core/backend.h"
#include "core/error.h"

namespace opsmith::core {

// What the back end needs from the program that calls it. It asks only when it has work to launch.
class CudaHost {
 public:
  virtual const opsmith_cuda_services& services() = 0;
  virtual const opsmith_cuda_op& kernels_of(const opsmith_op& op) = 0;
  // Whether scatters are to give the same bits every run.
  virtual bool is_deterministic() = 0;
  // Runs `wait`, which may block for long.
  virtual void while_waiting(const std::function<void()>& wait) = 0;

 protected:
  ~CudaHost() = default;
};

// Makes a device current, and puts the former context back. A thread that had none is left with
// none, where setting the former device would create one on it.
class DeviceSwitch {
 public:
  DeviceSwitch(const opsmith_cuda_services& services, int device);
  DeviceSwitch(const DeviceSwitch&) = delete;
  // Switches back if `finish` did not, which is when another error is already on its way.
  ~DeviceSwitch();

  void finish();

  const opsmith_cuda_services& services;

 private:
  void* former_;
  bool switched_;
};

class CudaBackend final : public Backend {
 public:
  // With `defers`, a failed check on data is kept for take_deferred_error.
  CudaBackend(CudaHost& host, int device, void* stream, bool defers)
      : host_(host), device_(device), stream_(stream), defers_(defers) {}

  opsmith_fault pointwise(const Work& work, Host& host) override;
  opsmith_fault indexed(const Work& work) override;
  opsmith_fault rowwise(const Work& work, Host& host) override;
  void dispatch(const opsmith_op& op, int variant, opsmith_dispatch& call) override;
  void copy(const opsmith_view& target, const opsmith_view& source) override;
  void fill(const opsmith_view& target, const Element& value) override;
  Range find_range(const opsmith_view& integers) override;

  // Ends a call that went well.
  void finish();

 private:
  const opsmith_cuda_services& enter();
  bool is_capturing();
  // `launch` takes the opsmith_cuda_outbox in which its kernels are to answer.
  template <class Launch>
  opsmith_fault run(const opsmith_op& op, bool can_fault, const Launch& launch);
  // `launch` takes the work, or each slab of it.
  template <class Launch>
  void in_slabs(const Work& work, Host& host, const Launch& launch);
  template <class Launch>
  opsmith_cuda_record run_and_wait(const Launch& launch);

  CudaHost& host_;
  const int device_;
  void* const stream_;
  const bool defers_;
  std::optional<DeviceSwitch> switch_;
};

// Waits for the devices that have run deferred or captured checks. Returns one that failed, with
// its op's name before the message, and forgets it.
std::optional<Error> take_deferred_error();

}  // namespace opsmith::core
