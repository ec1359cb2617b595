#include "core/simd/target.h"

namespace opsmith::core::OPSMITH_TARGET {

extern const CopyKernels kCopyKernels{kRegisterBytes,
                                      cast_kernel,
                                      move,
                                      move_rows,
                                      stream,
                                      native::finish_streams,
                                      zip,
                                      unzip,
                                      transposer,
                                      item_mover,
                                      transpose_in_bands,
                                      shufflers,
                                      short_row_mover,
                                      term_adder};

}  // namespace opsmith::core::OPSMITH_TARGET
