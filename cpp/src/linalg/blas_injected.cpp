// The table starts empty; the Python extension fills it.
#include "linalg/blas_table.hpp"

namespace rmtfast::linalg {

BlasTable& blas_table() {
  static BlasTable table;
  return table;
}

}  // namespace rmtfast::linalg
