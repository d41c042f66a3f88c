// Fills the table of routines at run time, as the Python extension does from SciPy.
#include "base/blas_threads.hpp"
#include "linalg/blas_table.hpp"
#include "rmtfast/execution.hpp"

namespace rmtfast {

void use_blas(const std::function<void*(const char*)>& address_of) {
  linalg::BlasTable& table = linalg::blas_table();
#define RMTFAST_LOAD(name, family, T) \
  table.name = reinterpret_cast<linalg::fortran::family<T>*>(address_of(#name));
  RMTFAST_ROUTINES(RMTFAST_LOAD)
#undef RMTFAST_LOAD
  locate_blas_controls(reinterpret_cast<const void*>(table.dgemm));
}

}  // namespace rmtfast
