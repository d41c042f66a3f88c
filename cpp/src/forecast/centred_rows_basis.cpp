#include <cmath>

#include "forecast/hat_basis.hpp"
#include "linalg/blas.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

// H(z₁)H(z₂) = (z₂H(z₂) − z₁H(z₁))/(z₂ − z₁). At z(1 ± η) that is H(z)², to a relative η².
constexpr double kHalfStep = 1e-5;
// γ is a difference over (1 − h)², which magnifies the leverages' rounding errors.
constexpr double kLeastKeptSlack = 0.02;
constexpr double kMostSolutionNumbers = 0x1p23;

// What a pass at some z shares.
struct RowsPlan {
  Matrix diagonal_weights;  // Takes the kept forms to the two diagonals at each z.
  Matrix coefficients;      // β/unit, at each z; or at the nodes, if those are fewer.
  Matrix fit_weights;       // In that case, nodes × z.
};

class CentredRowsFits : public PanelFits {
 public:
  CentredRowsFits(const TrainingSet& set, const KeptLeverages& kept,
                  std::shared_ptr<const RowsPlan> plan)
      : set_(set), kept_(kept), plan_(std::move(plan)) {}

  MatrixRef load(Index first, Index count) override {
    const Index p = set_.X.cols();
    const View<double> U = read_.shape(count, p + 1, set_.X.source().layout().row_major);
    kept_.system->reduction->read_centred(set_.X, {first}, 0, U.middleCols(0, p));
    const double constant = set_.intercept / std::sqrt(set_.rows());
    for (Index i = 0; i < count; ++i) U(i, p) = constant;
    rows_ = U.middleCols(0, p);
    forms_ = MatrixRef(kept_.forms).middleRows(first, count);
    if (plan_->fit_weights.size()) {
      at_nodes_.resize(count, plan_->coefficients.cols());
      gemm(1, rows_, plan_->coefficients, 0, at_nodes_);
    }
    return U;
  }

  void evaluate(Index start, View<double> diagonals, View<double> fits) override {
    const Index m = diagonals.cols() / 2, d = set_.Y.cols(), entries = fits.rows() * d;
    std::fill_n(diagonals.data(), diagonals.size(), 1.0 * set_.intercept / set_.rows());
    gemm(1, forms_, MatrixRef(plan_->diagonal_weights).middleCols(2 * start, 2 * m), 1, diagonals);
    if (plan_->fit_weights.size() == 0)
      return gemm(1, rows_, MatrixRef(plan_->coefficients).middleCols(d * start, d * m), 0, fits);
    gemm(1, MatrixRef(at_nodes_.data(), entries, kept_.nodes.size(), 1, entries),
         MatrixRef(plan_->fit_weights).middleCols(start, m), 0,
         View<double>(fits.data(), entries, m, 1, entries));
  }

 private:
  const TrainingSet& set_;
  const KeptLeverages& kept_;
  std::shared_ptr<const RowsPlan> plan_;
  Panel<double> read_;
  MatrixRef rows_, forms_;
  Matrix at_nodes_;
};

class CentredRowsBasis : public HatBasis {
 public:
  CentredRowsBasis(std::shared_ptr<const TrainingSet> set,
                   std::shared_ptr<const KeptLeverages> kept, double unit)
      : set_(std::move(set)), kept_(std::move(kept)), unit_(unit) {}

  Matrix middle(const Vector& z, MatrixRef B) const override {
    const Reduction& r = *kept_->system->reduction;
    const Index p = r.order(), run = B.cols() / z.size();
    Matrix solved = r.to_basis(B.middleRows(0, p));
    parallel_for(z.size(), 1, [&](Index k, Index) {
      const View<double> part = View<double>(solved).middleCols(k * run, run);
      copy<double, double>(ShiftedFactors(r.T, z.segment(k, 1)).solve(part), part);
    });
    Matrix result = B.eigen();
    result.topRows(p) = r.from_basis(solved) / set_->rows();
    return result;
  }

  std::function<std::unique_ptr<PanelFits>()> prepare(const Vector& z) const override {
    const auto plan = std::make_shared<RowsPlan>();
    const Matrix at = kept_->weights(z);
    const Vector inner = z.cwiseMax(2 * kept_->range.lower).cwiseMin(kept_->range.upper / 2);
    const Matrix squared = ((1 + kHalfStep) * kept_->weights((1 + kHalfStep) * inner) -
                            (1 - kHalfStep) * kept_->weights((1 - kHalfStep) * inner)) /
                           (2 * kHalfStep);
    plan->diagonal_weights.resize(at.rows(), 2 * z.size());
    for (Index k = 0; k < z.size(); ++k)
      plan->diagonal_weights.middleCols(2 * k, 2) << at.col(k), squared.col(k);
    const bool by_nodes = kept_->nodes.size() < z.size();
    if (by_nodes) plan->fit_weights = at;
    plan->coefficients =
        coefficients(*kept_->system, set_.get(), by_nodes ? kept_->nodes : z).coef / unit_;
    return [this, plan] { return std::make_unique<CentredRowsFits>(*set_, *kept_, plan); };
  }

 private:
  std::shared_ptr<const TrainingSet> set_;
  std::shared_ptr<const KeptLeverages> kept_;
  double unit_;
};

}  // namespace

bool suits_centred_rows(const KeptLeverages& kept) {
  const Reduction& r = *kept.system->reduction;
  const double bottom = r.spectrum.lower * 1e-6;
  return kept.range.lower < bottom && kept.least_slack >= kLeastKeptSlack &&
         r.rounding(bottom, kept.least_slack) <= r.tolerance() &&
         1.0 * r.order() * kept.nodes.size() * kept.system->rhs.outputs() <= kMostSolutionNumbers;
}

std::shared_ptr<const HatBasis> centred_rows_basis(std::shared_ptr<const TrainingSet> set,
                                                   std::shared_ptr<const KeptLeverages> leverages,
                                                   double unit) {
  return std::make_shared<CentredRowsBasis>(std::move(set), std::move(leverages), unit);
}

}  // namespace rmtfast::sample
