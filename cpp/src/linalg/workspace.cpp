#include "linalg/workspace.hpp"

#include <algorithm>
#include <limits>

#include "base/checks.hpp"

namespace rmtfast::linalg {
namespace {

void require_countable(double workspace, const char* what, Index rows, Index cols) {
  require(workspace <= std::numeric_limits<int>::max(), "this needs ", what, " of a ", rows, " x ",
          cols, " matrix, whose workspace exceeds the 2^31 - 1 numbers that LAPACK can count: ",
          "use fewer rows or columns");
}

}  // namespace

// GESDD keeps one more square matrix where it starts with a QR factorisation.
void require_svd_size(Index rows, Index cols) {
  const double shorter = std::min(rows, cols), longer = std::max(rows, cols);
  const double squares = longer + 1 >= shorter * 11 / 6 ? 4 : 3;
  require_countable(shorter * (squares * shorter + 7), "the singular vectors", rows, cols);
}

void require_symmetric_eigenvectors(Index order) {
  require_countable(1 + order * (6 + 2.0 * order), "the eigenvectors", order, order);
}

void require_tridiagonal_eigenvectors(Index order) {
  require_countable(1 + order * (4 + 1.0 * order), "the eigenvectors", order, order);
}

}  // namespace rmtfast::linalg
