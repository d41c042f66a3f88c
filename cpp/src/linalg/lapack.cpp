#include "linalg/lapack.hpp"

#include <optional>

#include "base/blas_threads.hpp"
#include "base/checks.hpp"
#include "base/parallel.hpp"
#include "linalg/by_tasks.hpp"
#include "linalg/halves.hpp"
#include "linalg/routine.hpp"
#include "linalg/workspace.hpp"

namespace rmtfast::linalg {
namespace {

constexpr Index kOrderThatWakesBlas = 64;  // In a triangular factorisation.

// OpenBLAS's threaded GETRF, and the SYRK inside PSTRF, overrun a buffer at large orders. Pivoting
// keeps them from being split, so above this order they run on one thread.
constexpr Index kLargestThreadedPivoting = 10'000;

template <class Routine, class... Arguments>
void call_pivoting(Index order, Routine* routine, Arguments... arguments) {
  std::optional<SingleThreadedBlas> one_thread;
  if (order > kLargestThreadedPivoting) one_thread.emplace();
  restart_blas_threads();
  call(routine, arguments...);
}

template <class T>
Index stride_of(View<T> A) {
  if (!column_major(A)) throw std::logic_error("rmtfast: LAPACK needs a column-major matrix");
  return leading(A);
}

void require_success(int info, const char* routine) {
  if (info != 0) throw std::runtime_error(join("LAPACK's ", routine, " failed with info = ", info));
}

// Runs routine(work, size) twice: to ask for the workspace size, and with it.
template <class T, class Routine>
void with_workspace(Routine routine) {
  T size{};
  routine(&size, Index{-1});
  VectorOf<T> work(std::max<Index>(1, static_cast<Index>(std::real(size))));
  routine(work.data(), work.size());
}

// Runs body(first, count) over strips of `extent` short enough to cancel between.
template <class Body>
void by_strips(Index extent, Body body) {
  const Index strip = std::max(1024, 256 * thread_count());
  for (Index first = 0; first < extent; first += strip) {
    body(first, std::min(strip, extent - first));
    checkpoint();
  }
}

// Gaussian elimination with partial pivoting. OpenBLAS wakes its threads for a solve of any size.
template <class T>
bool solve_small(View<T> A, View<T> B) {
  const Index p = A.rows();
  const auto size = [](T x) { return std::abs(std::real(x)) + std::abs(std::imag(x)); };
  for (Index j = 0; j < p; ++j) {
    Index pivot = j;
    for (Index i = j + 1; i < p; ++i)
      if (size(A(i, j)) > size(A(pivot, j))) pivot = i;
    if (!(size(A(pivot, j)) > 0)) return false;
    for (Index c = j; c < p; ++c) std::swap(A(j, c), A(pivot, c));
    for (Index c = 0; c < B.cols(); ++c) std::swap(B(j, c), B(pivot, c));
    for (Index i = j + 1; i < p; ++i) {
      const T factor = A(i, j) / A(j, j);
      for (Index c = j + 1; c < p; ++c) A(i, c) -= factor * A(j, c);
      for (Index c = 0; c < B.cols(); ++c) B(i, c) -= factor * B(j, c);
    }
  }
  for (Index c = 0; c < B.cols(); ++c) {
    for (Index j = p - 1; j >= 0; --j) {
      B(j, c) /= A(j, j);
      for (Index i = 0; i < j; ++i) B(i, c) -= A(i, j) * B(j, c);
    }
  }
  return B.eigen().allFinite();
}

// What TPQRT does, by the QR of the two matrices stacked, which does not profit from R's zeros.
void append_rows_by_stacking(View<double> R, View<double> rows) {
  const Index p = R.cols(), m = p + rows.rows();
  Matrix stacked = Matrix::Zero(m, p);
  for (Index j = 0; j < p; ++j) {
    std::copy_n(&R(0, j), j + 1, &stacked(0, j));
    std::copy_n(&rows(0, j), rows.rows(), &stacked(p, j));
  }
  Vector tau(p);
  int info = 0;
  with_workspace<double>([&](double* work, Index size) {
    call(blas_table().dgeqrf, m, p, stacked.data(), m, tau.data(), work, size, &info);
  });
  require_success(info, "GEQRF");
  for (Index j = 0; j < p; ++j) std::copy_n(&stacked(0, j), j + 1, &R(0, j));
}

}  // namespace

// [A ·; B C] has the factor [L 0; S K], with S = BL⁻ᵀ and KKᵀ = C − SSᵀ.
template <class T>
bool cholesky(Out<T> A) {
  const Index p = A.rows();
  if (p > kNotWorthWaking) {
    const Halves<T> a(A);
    if (!cholesky<T>(a.top)) return false;
    by_strips(a.side.rows(), [&](Index first, Index count) {
      trsm_by_tasks<T>(Triangle::lower, a.top, a.side.middleRows(first, count).transpose());
    });
    by_strips(a.side.cols(), [&](Index first, Index count) {
      syrk_by_tasks<T>(-1, a.side.middleCols(first, count), 1, a.corner);
    });
    return cholesky<T>(a.corner);
  }
  std::optional<SingleThreadedBlas> one_thread;
  if (p >= kOrderThatWakesBlas) one_thread.emplace();
  int info = 0;
  call(pick<T>(blas_table().spotrf, blas_table().dpotrf), 'L', p, A.data(), stride_of(A), &info);
  // OpenBLAS's POTRF lets NaN through.
  for (Index j = 0; info == 0 && j < p; ++j) info = !std::isfinite(A(j, j));
  return info == 0;
}

template <class T>
void cholesky_solve(In<T> L, Out<T> B) {
  trsm<T>(Triangle::lower, L, B);
  trsm<T>(Triangle::upper, L.transpose(), B);
}

// [A 0; B C]⁻¹ = [A⁻¹ 0; −C⁻¹BA⁻¹ C⁻¹]. By halves, nearly all of the work is large TRMMs.
template <class T>
void invert_lower(Out<T> L) {
  const Index p = L.rows();
  std::optional<SingleThreadedBlas> one_thread;
  if (p >= kOrderThatWakesBlas && p <= kNotWorthWaking) one_thread.emplace();
  if (p <= 128) {
    int info = 0;
    call(pick<T>(blas_table().strtri, blas_table().dtrtri), 'L', 'N', p, L.data(), stride_of(L),
         &info);
    return require_success(info, "TRTRI");
  }
  const Halves<T> l(L);
  const Index head = l.top.rows(), tail = l.corner.rows();
  invert_lower<T>(l.top);
  invert_lower<T>(l.corner);
  by_strips(tail, [&](Index first, Index count) {
    trmm_by_tasks<T>(Triangle::upper, l.top.transpose(),
                     l.side.middleRows(first, count).transpose());
  });
  by_strips(head, [&](Index first, Index count) {
    trmm_by_tasks<T>(Triangle::lower, l.corner, l.side.middleCols(first, count));
  });
  for (Index j = 0; j < head; ++j)
    for (Index i = 0; i < tail; ++i) l.side(i, j) = -l.side(i, j);
}

template <class T>
bool solve(MatrixOf<Value<T>> A, Out<T> B) {
  if (B.size() == 0) return true;
  if (A.size() * (A.rows() + B.cols()) <= 2048) return solve_small<T>(A, B);
  const BlasTable& t = blas_table();
  const Index p = A.rows();
  std::vector<int> pivots(p);
  int info = 0;
  call_pivoting(p, pick<T>(nullptr, t.dgetrf, t.zgetrf), p, p, A.data(), p, pivots.data(), &info);
  if (info != 0) return false;
  call(pick<T>(nullptr, t.dgetrs, t.zgetrs), 'N', p, B.cols(), A.data(), p, pivots.data(), B.data(),
       stride_of(B), &info);
  return B.eigen().allFinite();
}

template <class T>
bool invert(Out<T> A) {
  if (A.size() == 0) return true;
  const BlasTable& t = blas_table();
  const Index p = A.rows(), ld = stride_of(A);
  std::vector<int> pivots(p);
  int info = 0;
  call_pivoting(p, pick<T>(nullptr, t.dgetrf, t.zgetrf), p, p, A.data(), ld, pivots.data(), &info);
  if (info != 0) return false;
  with_workspace<T>([&](T* work, Index size) {
    call(pick<T>(nullptr, t.dgetri, t.zgetri), p, A.data(), ld, pivots.data(), work, size, &info);
  });
  return info == 0 && A.eigen().allFinite();
}

// Schur complements keep the sign of the imaginary part, so the pivots of A = LDLᵀ lie in the same
// half plane as its eigenvalues, and their arguments have the same sum.
double symmetric_phase(View<Complex> A) {
  const Index p = A.rows();
  std::vector<int> pivots(p);
  int info = 0;
  with_workspace<Complex>([&](Complex* work, Index size) {
    call(blas_table().zsytrf, 'L', p, A.data(), stride_of(A), pivots.data(), work, size, &info);
  });
  const auto angle = [](Complex value) { return std::abs(std::arg(value)); };
  double sum = 0;
  for (Index j = 0; j < p; ++j) {
    if (pivots[j] > 0) {
      sum += angle(A(j, j));
      continue;
    }
    // A 2×2 block, whose largest entry is off the diagonal.
    const Complex mean = (A(j, j) + A(j + 1, j + 1)) / 2.0, off = A(j + 1, j);
    const Complex ratio = (A(j, j) - mean) / off, radius = off * std::sqrt(1.0 + ratio * ratio);
    sum += angle(mean + radius) + angle(mean - radius);
    ++j;
  }
  return sum;
}

Vector symmetric_eigen(View<double> A, bool vectors) {
  const Index p = A.rows();
  if (vectors) require_symmetric_eigenvectors(p);
  Vector values(p);
  std::vector<int> integers(3 + 5 * p);
  int info = 0;
  with_workspace<double>([&](double* work, Index size) {
    call(blas_table().dsyevd, vectors ? 'V' : 'N', 'L', p, A.data(), stride_of(A), values.data(),
         work, size, integers.data(), 3 + 5 * p, &info);
  });
  require_success(info, "SYEVD");
  return values;
}

Vector tridiagonal_eigenvalues(Vector diagonal, Vector off_diagonal) {
  int info = 0;
  call(blas_table().dsterf, diagonal.size(), diagonal.data(), off_diagonal.data(), &info);
  require_success(info, "STERF");
  return diagonal;
}

VectorOf<Complex> eigenvalues(Matrix A) {
  if (!A.allFinite()) throw std::runtime_error("eigenvalues of a matrix that is not finite");
  const Index p = A.rows();
  Vector real(p), imaginary(p);
  double unused = 0;
  int info = 0;
  with_workspace<double>([&](double* work, Index size) {
    call(blas_table().dgeev, 'N', 'N', p, A.data(), std::max<Index>(1, p), real.data(),
         imaginary.data(), &unused, 1, &unused, 1, work, size, &info);
  });
  require_success(info, "GEEV");
  VectorOf<Complex> values(p);
  for (Index i = 0; i < p; ++i) values[i] = {real[i], imaginary[i]};
  return values;
}

Matrix semidefinite_factor(Matrix A) {
  const Index p = A.rows();
  std::vector<int> pivots(p);
  Vector work(2 * p);
  int rank = 0, info = 0;
  call_pivoting(p, blas_table().dpstrf, 'L', p, A.data(), std::max<Index>(1, p), pivots.data(),
                &rank, -1.0, work.data(), &info);
  Matrix F = Matrix::Zero(p, rank);
  for (Index j = 0; j < rank; ++j)
    for (Index i = j; i < p; ++i) F(pivots[i] - 1, j) = A(i, j);
  return F;
}

void orthonormalise(View<double> A) {
  const Index m = A.rows(), r = A.cols(), ld = stride_of(A);
  Vector tau(r);
  int info = 0;
  with_workspace<double>([&](double* work, Index size) {
    call(blas_table().dgeqrf, m, r, A.data(), ld, tau.data(), work, size, &info);
  });
  const Vector diagonal = A.eigen().diagonal();
  with_workspace<double>([&](double* work, Index size) {
    call(blas_table().dorgqr, m, r, r, A.data(), ld, tau.data(), work, size, &info);
  });
  require_success(info, "ORGQR");
  for (Index j = 0; j < r; ++j)
    if (diagonal[j] < 0) A.eigen().col(j) *= -1;
}

void append_rows_to_qr(View<double> R, View<double> rows) {
  if (rows.size() == 0) return;
  if (!blas_table().dtpqrt) return append_rows_by_stacking(R, rows);
  const Index p = R.cols(), block = std::min<Index>(64, p);
  Matrix reflectors(block, p), work(block, p);
  int info = 0;
  call(blas_table().dtpqrt, rows.rows(), p, 0, block, R.data(), stride_of(R), rows.data(),
       stride_of(rows), reflectors.data(), block, work.data(), &info);
  require_success(info, "TPQRT");
}

Svd svd(Matrix A) {
  const Index m = A.rows(), p = A.cols(), r = std::min(m, p);
  require_svd_size(m, p);
  Svd result{Matrix(m, r), Matrix(r, p), Vector(r)};
  if (r == 0) return result;
  std::vector<int> integers(8 * r);
  int info = 0;
  with_workspace<double>([&](double* work, Index size) {
    call(blas_table().dgesdd, 'S', m, p, A.data(), m, result.values.data(), result.U.data(), m,
         result.Vt.data(), r, work, size, integers.data(), &info);
  });
  require_success(info, "GESDD");
  return result;
}

#define RMTFAST_INSTANTIATE(T)                    \
  template bool cholesky<T>(Out<T>);              \
  template void cholesky_solve<T>(In<T>, Out<T>); \
  template void invert_lower<T>(Out<T>);
RMTFAST_INSTANTIATE(float)
RMTFAST_INSTANTIATE(double)
#undef RMTFAST_INSTANTIATE
template bool solve<double>(Matrix, Out<double>);
template bool solve<Complex>(MatrixOf<Complex>, Out<Complex>);
template bool invert<double>(Out<double>);
template bool invert<Complex>(Out<Complex>);

}  // namespace rmtfast::linalg
