#include "data/squares.hpp"

#include "base/checks.hpp"
#include "data/design.hpp"

namespace rmtfast {

void require_finite_squares(const char* name, const Data& X, double sum) {
  if (std::isfinite(sum)) return;
  require_finite_data(name, X);
  require(false, name, " must be small enough for its squares to fit in a float64: rescale it");
}

void require_no_underflow(const char* name, const Data& X, bool centred, double mean_square) {
  if (!(mean_square <= kLeastSquare)) return;
  Design offsets{X, Vector::Zero(X.cols())};
  if (centred) X.source().read({}, 0, View<double>(offsets.centre).transpose());
  Panel<double> panel;
  double largest = 0;
  const bool tall = X.rows() >= X.cols();
  const Index extent = std::max(X.rows(), X.cols()), width = std::min(X.rows(), X.cols());
  for_each_panel(extent, width, [&](Index first, Index count) {
    const View<double> block =
        tall ? offsets.read_rows(first, count, panel) : offsets.read_cols(first, count, panel);
    largest = std::max(largest, block.eigen().cwiseAbs().maxCoeff());
  });
  // Larger offsets belong to rows of next to no weight.
  require(largest == 0 || largest > 1e-130, name,
          " must be large enough for its squares to fit in a float64, but varies by only ", largest,
          ": rescale it");
}

}  // namespace rmtfast
