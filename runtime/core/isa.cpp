#include "core/isa.h"

#include <cstdlib>
#include <string>

#include "core/error.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace opsmith::core {
namespace {

#ifdef __x86_64__
bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// Asks the processor itself: __builtin_cpu_supports is wrong in some toolchains' shared libraries.
bool machine_runs(opsmith_isa isa) {
  if (isa != OPSMITH_AVX2 && isa != OPSMITH_AVX512) return isa == OPSMITH_BASELINE;
  unsigned eax, ebx, ecx, edx;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx)) return false;
  if (!has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C)) return false;
  if (!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) return false;

  // The operating system must also save the wide registers when it switches threads.
  constexpr unsigned kYmmState = 0x06, kZmmState = 0xe0;
  unsigned saved;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  if (!has_all(ebx, bit_AVX2 | bit_BMI2) || !has_all(saved, kYmmState)) return false;
  if (isa == OPSMITH_AVX2) return true;
  return has_all(ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL) &&
         has_all(saved, kZmmState);
}
#elif defined(__aarch64__)
bool machine_runs(opsmith_isa isa) { return isa == OPSMITH_BASELINE || isa == OPSMITH_NEON; }
#else
bool machine_runs(opsmith_isa isa) { return isa == OPSMITH_BASELINE; }
#endif

opsmith_isa choose_isa() {
  const char* variable = std::getenv("OPSMITH_CPU_ISA");
  const std::string wanted = variable ? variable : "";
  opsmith_isa best = OPSMITH_BASELINE;
  std::string choices;
  bool known = false;
  for (int index = 0; index < OPSMITH_ISA_COUNT; ++index) {
    const auto isa = static_cast<opsmith_isa>(index);
    known = known || wanted == isa_name(isa);
    if (!machine_runs(isa)) continue;
    if (wanted == isa_name(isa)) return isa;
    best = isa;
    choices += (choices.empty() ? "" : ", ") + std::string(isa_name(isa));
  }
  if (wanted.empty()) return best;
  const char* reason = known ? "this machine lacks" : "is not an instruction set";
  throw Error(OPSMITH_VALUE_ERROR, "OPSMITH_CPU_ISA is '" + wanted + "', which " + reason +
                                       "; expected one of: " + choices);
}

}  // namespace

opsmith_isa active_isa() {
  static const opsmith_isa isa = choose_isa();
  return isa;
}

#ifdef __x86_64__
// Not a function's own static, which a fork could catch half initialised.
static const bool kHasBytePermutes = [] {
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && has_all(ecx, bit_AVX512VBMI);
}();
#else
static constexpr bool kHasBytePermutes = false;
#endif

bool has_byte_permutes() { return kHasBytePermutes; }

const char* isa_name(opsmith_isa isa) {
  static constexpr const char* kNames[OPSMITH_ISA_COUNT] = {"baseline", "avx2", "avx512", "neon"};
  return kNames[isa];
}

}  // namespace opsmith::core
