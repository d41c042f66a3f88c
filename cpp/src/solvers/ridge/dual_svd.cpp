// The n×n side from X itself, with errors that are small beside each column of X.
//
// The Gram matrix's eigenvectors V turn X's large columns into large columns of AᵀV, which QR
// factorises as well as any. β = Aᵀα cancels in a large column, so it is refined: equation (R2).
#include "base/random.hpp"
#include "linalg/lapack.hpp"
#include "linalg/tridiagonal_eigen.hpp"
#include "linalg/workspace.hpp"
#include "solvers/ridge/dual.hpp"

namespace rmtfast::sample {
namespace {

using namespace linalg;

// One SVD is trusted for singular values down to this share of its largest.
constexpr double kTrustedRange = 1e-4;
// Random perturbations that measure the effect of rounding, and the margin on what they show.
constexpr Index kProbes = 3;
constexpr double kProbeMargin = 4;
constexpr int kMostRefinements = 12, kLargeRounds = 2;

// The SVD of a square R whose columns descend in size. Each round keeps the values that it can
// trust, and factorises R afresh on the vectors that are left.
Svd graded_svd(const Matrix& R) {
  Svd whole = svd(R);
  const Index order = R.cols();
  for (Index first = 0;;) {
    const double trusted = kTrustedRange * whole.values[first];
    while (first < order && whole.values[first] >= trusted) ++first;
    const Index left = order - first;
    if (left == 0) return whole;
    const Matrix U = whole.U.rightCols(left), Vt = whole.Vt.bottomRows(left);
    const Svd part = svd(product(U.transpose(), product(R, Vt.transpose())));
    whole.values.tail(left) = part.values;
    whole.U.rightCols(left) = product(U, part.U);
    whole.Vt.bottomRows(left) = product(part.Vt, Vt);
    checkpoint();
  }
}

// The rough reduction's eigenvectors, by descending eigenvalue.
Matrix leading_first(const Dual& rough) {
  Matrix vectors;
  tridiagonal_eigen(rough.T, vectors);
  vectors.rowwise().reverseInPlace();
  return rough.from_basis(vectors);
}

double share_of(double part, double whole) { return part == 0 ? 0 : part / whole; }

class DualSvd : public Dual {
 public:
  DualSvd(const TrainingSet& set, const Dual& rough) : Dual(rough.blank(set)) {
    method = Method::orthogonal;
    from_svd = true;
    norms_ = column_variances().cwiseSqrt();
    probes_ = norms_.asDiagonal() * Random(0).normal(norms_.size(), kProbes);
    const Index size = rough.order();
    const Matrix V = leading_first(rough);
    const Vector roots = set.shares().cwiseSqrt();
    Panel<double> panel;
    const Matrix R =
        qr_by_panels(set.X.cols(), size + kProbes, [&](Index first, View<double> block) {
          const View<double> columns = panel.shape(count, block.rows());
          read_centred(set.X, {0}, first, columns);
          shift_and_scale(columns, nullptr, roots.data());
          gemm(1, columns.transpose(), V, 0, block.middleCols(0, size));
          copy<double, double>(probes_.middleRows(first, block.rows()),
                               block.middleCols(size, kProbes));
        });
    const Svd factors = graded_svd(R.topLeftCorner(size, size));
    T = {factors.values.cwiseAbs2(), Vector::Zero(size - 1)};
    spectrum = {T.diagonal.minCoeff(), T.diagonal.maxCoeff()};
    basis = product(V, factors.Vt.transpose());

    const Vector squares = R.leftCols(size).colwise().squaredNorm();
    qr_noise_ = product(Matrix(factors.Vt.cwiseAbs2()), squares);
    column_noise_ =
        product(factors.U.transpose(), R.topRightCorner(size, kProbes)).rowwise().squaredNorm();
    Vector variances = column_variances();
    std::sort(variances.begin(), variances.end());
    bulk_ = variances.head(variances.size() - std::min(size, variances.size()) / 2).sum();
  }

  // Errors of ε in each column of R, and of A, move (T + zI)⁻¹ by these shares of its norm.
  double loss(double z) const override {
    const Vector inverse = (T.diagonal.array() + z).inverse();
    const Vector gain = T.diagonal.cwiseProduct(inverse).cwiseProduct(inverse);
    const double by_columns = 1 / kTrustedRange + std::sqrt(qr_noise_.dot(inverse)) +
                              kProbeMargin * std::sqrt(column_noise_.dot(gain));
    return std::min(Dual::loss(z), by_columns);
  }

  // A few large columns do not blur the others.
  double resolution() const override {
    return Dual::resolution() * (bulk_ > 0 ? std::min(1.0, bulk_ / top()) : 1);
  }

  Solved solve(const TrainingSet* set, const RightHandSide& rhs,
               const Shifts& shifts) const override {
    const Index span = shifts.span, m = shifts.z.size(), p = norms_.size();
    const Refined fit = refine(*set, shifts, Matrix::Zero(p, m * span),
                               rhs.rotated.replicate(1, m * span / rhs.outputs()));
    // Rounding leaves ε‖a_j‖‖α‖ in each β_j, of which refinement removes only a part.
    const Shifts probed{shifts.z, kProbes};
    const Matrix kept =
        refine(*set, probed, probes_.replicate(1, m), Matrix::Zero(order(), m * kProbes)).coef;
    Solved solved{fit.coef, Vector(m)};
    for (Index k = 0; k < m; ++k) {
      const double noise = kProbeMargin * epsilon() * fit.x.middleCols(k * span, span).norm();
      const Matrix error = noise * kept.middleCols(k * kProbes, kProbes);
      solved.rounding[k] = std::max({rounding(shifts.z[k]), fit.unsettled[k],
                                     relative(error, fit.coef.middleCols(k * span, span))});
    }
    return solved;
  }

  // With no right-hand side and β₀ = a point, −α is the smoother's column.
  Solved smoother(const TrainingSet& set, MatrixRef points, double z) const override {
    const Shifts shifts{Vector::Constant(1, z), points.cols()};
    const Refined fit = refine(set, shifts, points.eigen(), Matrix::Zero(order(), points.cols()));
    return {set.shares().cwiseSqrt().asDiagonal() * -from_basis(fit.x),
            Vector::Constant(1, std::max(rounding(z), share_of(fit.last_step, fit.x.norm())))};
  }

 private:
  struct Refined {
    Matrix coef, x;
    Vector unsettled;  // For each z, the last step's size beside β.
    double last_step;  // Its norm in x.
  };

  // Solves β = β₀ + AᵀWx and WᵀAβ + zx = b.
  //
  // A step along a small direction leaves ε‖a_j‖‖step‖ in β_j, which a huge column magnifies in
  // every prediction. Steps along the large directions alone do not. So they come first, to take
  // the huge entries out of β₀, and last, to remove what the other steps have left.
  Refined refine(const TrainingSet& set, const Shifts& shifts, Matrix start,
                 const Matrix& b) const {
    const Index span = shifts.span, m = shifts.z.size();
    Refined fit{std::move(start), Matrix::Zero(b.rows(), b.cols()), Vector(m), 0};
    const double large = kGramResolution * top();
    const auto settle_large_directions = [&] {
      if (spectrum.lower + shifts.z.minCoeff() >= large) return;
      for (int round = 0; round < kLargeRounds; ++round) advance(set, shifts, b, large, fit);
    };
    if (!fit.coef.isZero(0)) settle_large_directions();
    double previous = HUGE_VAL, before = HUGE_VAL;
    for (int round = 0; round < kMostRefinements; ++round) {
      const auto [step, change] = advance(set, shifts, b, 0, fit);
      fit.last_step = step.norm();
      for (Index k = 0; k < m; ++k) {
        fit.unsettled[k] =
            relative(change.middleCols(k * span, span), fit.coef.middleCols(k * span, span));
      }
      // Errors pass between large and small directions, so progress shows over two rounds.
      const double worst = fit.unsettled.maxCoeff();
      if (worst < 1e-13 || (round > 3 && worst > before / 2)) break;
      before = std::exchange(previous, worst);
    }
    settle_large_directions();
    return fit;
  }

  // One round of (R2), along the directions where T + zI is at least `least`. Returns what it has
  // added to x and to β.
  std::pair<Matrix, Matrix> advance(const TrainingSet& set, const Shifts& shifts, const Matrix& b,
                                    double least, Refined& fit) const {
    Matrix step = b - *embed(set, fit.coef);
    for (Index j = 0; j < b.cols(); ++j) {
      const double z = shifts.z[j / shifts.span];
      const Vector shifted = T.diagonal.array() + z, residual = step.col(j) - z * fit.x.col(j);
      step.col(j) = (shifted.array() >= least).select(residual.cwiseQuotient(shifted), 0);
    }
    Matrix change = coefficients(&set, step);
    fit.x += step;
    fit.coef += change;
    return {std::move(step), std::move(change)};
  }

  // An error beside β, both as they are and as they weigh in a prediction.
  double relative(const Matrix& error, const Matrix& coef) const {
    const auto weighed = [&](const Matrix& M) { return Matrix(norms_.asDiagonal() * M); };
    return std::max(share_of(error.stableNorm(), coef.stableNorm()),
                    share_of(weighed(error).stableNorm(), weighed(coef).stableNorm()));
  }

  Vector norms_;   // ‖a_j‖, for the columns of A.
  Matrix probes_;  // p × kProbes: those norms times normal numbers.
  // For each singular vector: the squared scale on which QR rounded it, and the probes' part in it.
  Vector qr_noise_, column_noise_;
  double bulk_ = 0;  // The variance of X without its largest columns.
};

}  // namespace

std::shared_ptr<const Dual> dual_by_svd(const TrainingSet& set, const Dual& rough) {
  require_svd_size(rough.order() + kProbes, rough.order() + kProbes);
  return std::make_shared<DualSvd>(set, rough);
}

}  // namespace rmtfast::sample
