// The table points at the LAPACK that the library is linked against.
#include "base/blas_threads.hpp"
#include "linalg/blas_table.hpp"

#ifdef RMTFAST_OLD_LAPACK
#define RMTFAST_LINKED_ROUTINES RMTFAST_REQUIRED_ROUTINES
#else
#define RMTFAST_LINKED_ROUTINES RMTFAST_ROUTINES
#endif

namespace rmtfast::linalg {

#define RMTFAST_DECLARE(name, family, T) extern "C" fortran::family<T> name##_;
RMTFAST_LINKED_ROUTINES(RMTFAST_DECLARE)

BlasTable& blas_table() {
#define RMTFAST_ADDRESS(name, family, T) name##_,
  static BlasTable table{RMTFAST_LINKED_ROUTINES(RMTFAST_ADDRESS)};
  return table;
}

[[maybe_unused]] static const bool controls_located =
    (locate_blas_controls(reinterpret_cast<const void*>(dgemm_)), true);

}  // namespace rmtfast::linalg
