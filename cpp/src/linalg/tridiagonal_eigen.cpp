#include "linalg/tridiagonal_eigen.hpp"

#include "base/checks.hpp"
#include "linalg/routine.hpp"
#include "linalg/workspace.hpp"

namespace rmtfast::linalg {

Vector tridiagonal_eigen(Tridiagonal T, Matrix& vectors) {
  const Index p = T.order();
  require_tridiagonal_eigenvectors(p);
  vectors.resize(p, p);
  Vector work(1 + 4 * p + p * p);
  VectorOf<int> integers(3 + 5 * p);
  int info = 0;
  call(blas_table().dstedc, 'I', p, T.diagonal.data(), T.off_diagonal.data(), vectors.data(), p,
       work.data(), work.size(), integers.data(), integers.size(), &info);
  if (info != 0) throw std::runtime_error(join("LAPACK's STEDC failed with info = ", info));
  return T.diagonal;
}

}  // namespace rmtfast::linalg
