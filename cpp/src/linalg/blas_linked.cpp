// The table points at the LAPACK that the library is linked against.
#include "linalg/blas_table.hpp"

namespace rmtfast::linalg {

#define RMTFAST_DECLARE(name, family, T) extern "C" fortran::family<T> name##_;
RMTFAST_ROUTINES(RMTFAST_DECLARE)

BlasTable& blas_table() {
#define RMTFAST_ADDRESS(name, family, T) name##_,
  static BlasTable table{RMTFAST_ROUTINES(RMTFAST_ADDRESS)};
  return table;
}

}  // namespace rmtfast::linalg
